import { extname } from 'node:path';
import { Problem } from '@offload/core';
import type { Platform, Source, SourceGroup, TargetBase } from '@offload/plugin';
import { excluder, expand, type GlobScope, isExclusion } from './globs.ts';

export interface GroupedSource extends Source {
  groups: SourceGroup[];
}

/** People list headers beside their sources for other build tools, and `src/*` matches them. */
export const HEADER = /\.(?:h|hh|hpp|hxx|h\+\+|cuh|inc|inl|ipp|tcc|tpp|txx)$/;

/** A target's sources, each once, in the order of their first mention. One in several groups gets the settings of all. */
export async function resolveSources(
  entries: TargetBase['sources'] = [],
  where: string,
  platforms: readonly Platform[],
  scope: GlobScope,
): Promise<GroupedSource[]> {
  const { root } = scope.reader;
  const isExcluded = await excluder(
    entries.filter((entry) => typeof entry === 'string'),
    root,
  );
  const found = new Map<string, { groups: SourceGroup[]; where: string }>();

  for (const [index, entry] of entries.entries()) {
    const group = typeof entry === 'string' ? undefined : entry;
    const patterns = [typeof entry === 'string' ? entry : entry.files].flat();
    const isExcludedHere = await excluder(group ? patterns : [], root);
    for (const [position, pattern] of patterns.entries()) {
      const place = `${where}[${index}]${group ? `.files[${position}]` : ''}`;
      for (const path of isExclusion(pattern) ? [] : await expand(pattern, place, scope)) {
        if (isExcluded(path) || isExcludedHere(path) || HEADER.test(path)) continue;
        const source = found.get(path) ?? { groups: [], where: place };
        if (group && !source.groups.includes(group)) source.groups.push(group);
        found.set(path, source);
      }
    }
  }

  const pairs = platforms.flatMap((platform) => Object.entries(platform.languages));
  const languages = new Map(
    pairs.flatMap(([language, extensions]) => extensions.map((extension) => [extension, language] as const)).reverse(),
  );
  return [...found].map(([path, { groups, where }]) => {
    if (path.includes('\uFFFD') && scope.reader.peek(path) === 'absent')
      throw new Problem(`the name of ${path} is not UTF-8`, { where, fix: 'Rename the file.' });
    const language = groups.findLast((group) => group.language)?.language ?? languages.get(extname(path));
    if (language !== undefined) return { path, language, groups };
    const fix = `The known extensions are ${[...languages.keys()].sort().join(' ')}. Exclude the file with '!${path}', or give it a group with a \`language\`.`;
    throw new Problem(`the language of ${path} is unknown`, { where, fix });
  });
}
