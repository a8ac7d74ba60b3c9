import { driverEnv } from '@offload/cc';
import { compareArchs, type Environment, findProgram, Problem, type Reader, type RequestedArch } from '@offload/plugin';
import { findClangs } from './find.ts';

/** Replaces `native` by the archs of this machine's GPUs, as the detector that comes with clang reports them. */
export async function resolveNative(
  archs: readonly RequestedArch[],
  detector: string,
  sdkFolders: string[],
  env: Environment,
  reader: Reader,
): Promise<RequestedArch[]> {
  const native = archs.find((arch) => arch.name === 'native');
  if (!native) return [...archs];
  const [clang] = await findClangs(sdkFolders, env, reader);
  const answer = clang && (await reader.run([clang, `-print-prog-name=${detector}`], { env: driverEnv(env) }));
  const tool = findProgram(answer ? answer.stdout.trim() : detector, driverEnv(env).PATH, reader);
  // Asked every time, and with the whole environment, which may hide some of the GPUs.
  const found = tool === undefined ? undefined : await reader.run([tool], { env: env as Record<string, string> });
  const names = found?.status === 0 ? (found.stdout.match(/^(?:gfx|sm_)\w+/gm) ?? []) : [];
  if (names.length === 0) {
    const cause = found ? `${detector} found no GPU` : `${detector}, which comes with clang's tools, is missing`;
    throw new Problem(`can't tell the native arch: ${cause}`, {
      where: native.where,
      fix: 'Name the archs to build for.',
    });
  }
  const all = new Map([...names.map((name) => ({ ...native, name })), ...archs].map((arch) => [arch.name, arch]));
  return [...all.values()].filter((arch) => arch !== native).sort((a, b) => compareArchs(a.name, b.name));
}
