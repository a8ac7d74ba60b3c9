import type { FoundPrefix, Inclusion } from '@offload/cc';
import type { Job, Reader } from '@offload/plugin';
import { spelledSearchPath, splitCc1 } from '../driver/cc1.ts';
import { HERE } from './own-header.ts';
import { ownHeaderOf, PCH_SOURCE, prefixOf } from './preamble.ts';

// biome-ignore lint/suspicious/noControlCharactersInRegex: clang's colours
const STACK = /((?:In file included from .*:\d+:\n)+)(?=(?:\x1b\[[\d;]*m)*(.*?):\d+:)/g;
const FRAME = /In file included from (.*):(\d+):\n/g;
/** Clang drops such a step from the paths in a precompiled header. */
const DOT = /(?:^|\/)\.(?:\/|$)/;

/**
 * A warning from inside a preamble differs from plain clang's only in how it says the header was included. This puts
 * the source's own includes there. What it can't mend still names the preamble, so the job falls back.
 */
export function withPlainIncludeStacks(stderr: string, job: Job, reader: Reader): string {
  if (!stderr || !job.aid || job.args.includes('-emit-pch')) return stderr;
  const own = ownHeaderOf(job);
  const prefix = prefixOf(job, own ? [own] : [], reader);
  const { quoted, angled } = spelledSearchPath(job.args);
  const isSpeltAlike = own !== undefined && ![own, ...quoted, ...angled].some((path) => DOT.test(path));
  const text = isSpeltAlike ? stderr.replaceAll(`${HERE}/`, '') : stderr;

  return text.replace(STACK, (stack, _, file: string) => {
    const frames = [...stack.matchAll(FRAME)].map(([, file = '', line]) => ({ file, line: Number(line) }));
    const plain = frames[0]?.file === splitCc1(job).input ? plainFrames(frames, file, prefix) : undefined;
    return plain?.map(({ file, line }) => `In file included from ${file}:${line}:\n`).join('') ?? stack;
  });
}

function plainFrames(
  frames: Inclusion[],
  file: string,
  { headers, own, chains }: FoundPrefix,
): Inclusion[] | undefined {
  const last = frames.findLastIndex((frame) => frame.file.endsWith(`/${PCH_SOURCE}`));
  const isInOwn = (frames[last + 1 || 1]?.file ?? file) === own;
  const chain = chains.get((isInOwn ? own : headers[(frames[last]?.line ?? 0) - 1]) ?? '');
  return chain && [...chain, ...frames.slice(last + 1 || 1)];
}
