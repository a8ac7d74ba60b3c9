import { findClangs } from '@offload/clang';
import { Problem, type Reader } from '@offload/core';
import { examineServer, type ServerReport } from '@offload/plugin-remote';
import { type Platform, readConfig } from '@offload/project';
import { edition } from './built-ins.ts';
import { type Env, withReader } from './machine.ts';

export interface CompilerReport {
  path: string;
  /** Of the usual archs, those that it builds. None if it has a fault. */
  archs: string[];
  fault?: string;
}

export interface PlatformReport {
  name: string;
  sdk?: string | undefined;
  compilers: CompilerReport[];
  /** Set when no compiler works. */
  fault?: { message: string; fix?: string | undefined };
}

/** Tries every clang with every GPU platform, by the same probes as a build. */
export function examineMachine(root: string, env: Env): Promise<PlatformReport[]> {
  const platforms = edition.plugins.flatMap((plugin) => plugin.toolchains?.filter((platform) => platform.archs) ?? []);
  return withReader(root, env, (reader) => Promise.all(platforms.map((platform) => examine(platform, env, reader))));
}

async function examine(platform: Platform, env: Env, reader: Reader): Promise<PlatformReport> {
  const [language = ''] = Object.keys(platform.languages);
  const chosen = env[platform.variables?.[language] ?? ''];
  const sdkClangs = platform.name === 'hip' ? [`${env.ROCM_PATH ?? '/opt/rocm'}/llvm/bin`] : [];
  const paths = new Set([...(chosen ? [chosen] : []), ...(await findClangs(sdkClangs, env, reader))]);
  const report: PlatformReport = { name: platform.name, compilers: [] };

  async function attempt(command: string | undefined, names: readonly string[]): Promise<string[] | Problem> {
    const archs = names.map((name) => ({ name, where: name }));
    const named = command === undefined ? undefined : { command, where: '' };
    try {
      const toolchain = await platform.find(
        { language, named, archs, flags: [], env, exact: false, supportDir: undefined },
        reader,
      );
      report.sdk = toolchain.sdk;
      return [...names];
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      const others = names.filter((name) => name !== error.where);
      return others.length > 0 && others.length < names.length ? attempt(command, others) : error;
    }
  }

  const usual = platform.archs?.usual ?? [];
  for (const path of paths) {
    const result = await attempt(path, usual);
    const fault = result instanceof Problem ? result.message.split(`${path}: `).at(-1) : undefined;
    report.compilers.push(result instanceof Problem ? { path, archs: [], fault } : { path, archs: result });
  }
  const overall =
    report.compilers.some(({ fault }) => !fault) && !report.compilers[0]?.fault ? [] : await attempt(chosen, usual);
  if (overall instanceof Problem) report.fault = { message: overall.message.split('\n', 1)[0] ?? '', fix: overall.fix };
  return report;
}

/** Nothing if no server is configured. A fault in the config is for a build to report. */
export async function examineRemote(cwd: string, env: Env): Promise<ServerReport | undefined> {
  const loaded = await readConfig({ cwd, env }, edition).catch(() => undefined);
  return examineServer({ env, remote: loaded?.config.remote, file: loaded?.file });
}
