import { compareArchs, Problem } from '@offload/core';
import type { Platform, RequestedArch } from '@offload/plugin';
import { calling } from './plugin-calls.ts';

export interface Arch extends RequestedArch {
  /** None for `native`, which every platform resolves for itself. */
  platform?: string;
}

/** Reads archs as people type them: in any case, and several to a string. The result is sorted, without repeats. */
export function parseArchs(
  entries: readonly string[],
  place: (index: number) => string,
  platforms: readonly Platform[],
): Arch[] {
  const archs = new Map<string, Arch>();
  for (const [index, entry] of entries.entries()) {
    for (const word of entry.split(/[\s,;]+/).filter(Boolean)) {
      const arch = parseArch(word, place(index), platforms);
      if (!archs.has(arch.name)) archs.set(arch.name, arch);
    }
  }
  return [...archs.values()].sort((a, b) => compareArchs(a.name, b.name));
}

function parseArch(word: string, where: string, platforms: readonly Platform[]): Arch {
  const text = word.toLowerCase();
  if (text === 'native') return { name: text, where };
  for (const platform of platforms) {
    const name = calling(`the toolchain "${platform.name}"`, () => platform.archs?.parse(text), where);
    if (name !== undefined) return { name, where, platform: platform.name };
  }
  const guesses = platforms.flatMap(
    (platform) => calling(`the toolchain "${platform.name}"`, () => platform.archs?.suggest(text), where) ?? [],
  );
  const examples = platforms.flatMap((platform) => platform.archs?.example ?? []);
  const fix =
    guesses.length > 0 ? `Did you mean ${guesses.join(' or ')}?` : `Write it like ${examples.join(', ')} or native.`;
  throw new Problem(`"${word}" is not an arch`, { where, fix });
}

/** A platform's own archs, from the first of the lists that has any. */
export function archsFor(platform: Platform, lists: readonly (readonly Arch[])[]): Arch[] {
  const own = lists.map((list) => list.filter((arch) => (arch.platform ?? platform.name) === platform.name));
  return own.find((list) => list.length > 0) ?? [];
}
