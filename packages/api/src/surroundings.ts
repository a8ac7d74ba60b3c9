import type { Environment, Reader } from '@offload/core';
import type { Platform, Plugin } from '@offload/plugin';
import { type BuildOptions, calling, type LoadedConfig, withSession } from '@offload/project';
import { builtIns } from './built-ins.ts';

export type ConfigPlace = Pick<BuildOptions, 'cwd' | 'config' | 'outDir'>;

export interface Surroundings {
  reader: Reader;
  /** The built-in ones, after those of any config in the folder. */
  plugins: readonly Plugin[];
  loaded: LoadedConfig | undefined;
}

/** For the commands that need no project, but heed one that is there. A fault in its config is for a build to report. */
export function lookAround<T>(
  place: ConfigPlace,
  env: Environment,
  work: (around: Surroundings) => Promise<T>,
): Promise<T> {
  return withSession({ ...place, env, dryRun: true }, builtIns, async (session) => {
    const reader = session.reader();
    const loaded = await session.loadConfig(reader).catch(() => undefined);
    return work({ reader, loaded, plugins: loaded?.plugins ?? builtIns.plugins });
  });
}

export function platformsOf(plugins: readonly Plugin[]): Platform[] {
  return plugins.flatMap((plugin) => plugin.toolchains ?? []);
}

export async function compilersOf(platform: Platform, env: Environment, reader: Reader): Promise<string[]> {
  return (await calling(`the toolchain "${platform.name}"`, () => platform.compilers?.(env, reader))) ?? [];
}
