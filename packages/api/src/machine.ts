import { cacheLimit, defaultCacheDir, type Reader, Workspace } from '@offload/core';
import { edition } from './built-ins.ts';

export type Env = Record<string, string | undefined>;

/** For the commands that look at this machine, and need no project. */
export async function withReader<T>(root: string, env: Env, work: (reader: Reader) => Promise<T>): Promise<T> {
  const cache = { dir: defaultCacheDir(env), limit: cacheLimit(env) };
  const workspace = new Workspace({ root, version: edition.version, cache, emit: () => {} });
  try {
    return await work(workspace.reader());
  } finally {
    await workspace.close();
  }
}
