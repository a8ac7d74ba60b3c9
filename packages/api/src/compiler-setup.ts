// Finds compilers as a config would, for another build tool to call.

import { type Environment, findProgram, Problem } from '@offload/core';
import { isNvcc } from '@offload/nvcc';
import type { CompilerCommand, Invocation, Platform, Toolchain } from '@offload/plugin';
import { driversOf, findToolchain, invocationOf, withSession } from '@offload/project';
import { builtIns } from './built-ins.ts';
import { compilersOf, platformsOf } from './surroundings.ts';

export interface SetupRequest {
  named: string | undefined;
  /** In the other tool's spelling. Those that we can't read are left out. */
  archs: readonly string[];
  flags: readonly string[];
  env: Environment;
  supportDir: string;
}

/** `arch` is one that it was seen to build. */
export type CompilerSetup = NonNullable<Toolchain['setup']> & { arch: string };

function platformFor(language: string): Platform {
  return platformsOf(builtIns.plugins).find((platform) => language in platform.languages) as Platform;
}

/** A clang for the language, with the flags that lead it to the SDK; or why there is none. */
export function findCompilerSetup(language: string, request: SetupRequest): Promise<CompilerSetup | Problem> {
  const { env, flags, supportDir } = request;
  const platform = platformFor(language);
  const spell = (text: string): string | undefined => platform.archs?.parse(text) ?? platform.archs?.suggest(text)[0];
  const names = new Set(request.archs.flatMap((text) => spell(text) ?? []));
  const archs = (names.size > 0 ? [...names] : [platform.archs?.example ?? '']).map((name) => ({ name, where: name }));
  const named = request.named === undefined ? undefined : { command: request.named, where: request.named };
  const invoke = (command: CompilerCommand): Invocation =>
    invocationOf({ ...command, env, exact: true }, driversOf(builtIns.plugins));
  return withSession({ env }, builtIns, async (session) => {
    try {
      const wanted = { language, named, archs, flags, env, exact: true, supportDir, invoke };
      const found = await findToolchain(platform, wanted, session.reader());
      return found.setup ? { ...found.setup, arch: found.archs[0] ?? '' } : new Problem('its compiler is no clang');
    } catch (error) {
      if (error instanceof Problem) return error;
      throw error;
    }
  });
}

/** Nothing if the `PATH` has one. */
export function findNvccOffPath(env: Environment): Promise<string | undefined> {
  return withSession({ env }, builtIns, async (session) => {
    const reader = session.reader();
    return findProgram('nvcc', env.PATH, reader)
      ? undefined
      : (await compilersOf(platformFor('cuda'), env, reader)).find(isNvcc);
  });
}
