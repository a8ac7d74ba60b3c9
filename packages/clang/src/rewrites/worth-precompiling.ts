import { normalize } from 'node:path';
import { type FoundPrefix, isIncludedOnce } from '@offload/cc';
import type { Reader } from '@offload/plugin';
import type { ProjectFile } from './project-files.ts';

/** What a toolchain's header weighs, with all that it includes, in bytes of the project's own text. */
const TOOLCHAIN_HEADER = 50e3;
const WORTH_IT = 150e3;
/** An inner header is shared by more sources, so it is the better one if it holds this much of the outer. */
const MOST = 0.6;

/** The header that a source starts with, and that `precompile` would save much of its parsing. */
export function worthPrecompiling(
  { open, headers }: FoundPrefix,
  files: ReadonlyMap<string, ProjectFile>,
  reader: Reader,
): string | undefined {
  const isPrecompiled = (path: string): boolean => headers.some((name) => path.endsWith(`/${name}`));
  function weightOf(header: string): number {
    const reached = new Set([header]);
    let weight = 0;
    for (const path of reached) {
      weight += files.get(path)?.bytes ?? (isPrecompiled(path) ? 0 : TOOLCHAIN_HEADER);
      for (const included of files.get(path)?.includes ?? []) reached.add(included);
    }
    return weight;
  }
  const candidates = open.map((path) => normalize(path)).map((path) => ({ path, weight: weightOf(path) }));
  const least = Math.max(WORTH_IT, MOST * (candidates[0]?.weight ?? 0));
  return candidates.findLast(({ path, weight }) => weight >= least && isIncludedOnce(reader.text(path) ?? ''))?.path;
}
