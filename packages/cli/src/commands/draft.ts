import { readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, extname, join } from 'node:path';

export interface Found {
  path: string;
  /** `hip`, `cuda`, or none for a host source. */
  platform: string | undefined;
  hasMain: boolean;
}

export interface DraftTarget {
  kind: 'executable' | 'static';
  sources: (string | { files: string[]; language: string })[];
  deps?: string[];
}

const SOURCE = /\.(?:hip|cu|c|cc|cpp|cxx)$/;
const HEADER = /\.(?:h|hh|hpp|hxx|cuh)$/;
const NOT_SOURCES = /^(?:\..*|node_modules|build|CMakeFiles)$/;
const STANDARD_HEADER =
  /^(?:assert|complex|ctype|endian|errno|features|fenv|float|limits|locale|malloc|math|memory|pthread|sched|signal|std(?:arg|bool|def|int|io|lib)|strings?|time|unistd|wchar)\.h$/;
const COMMENT_OR_LITERAL = /\/\/.*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'/g;
const BY_EXTENSION: Record<string, string> = { '.hip': 'hip', '.cu': 'cuda' };

function walk(root: string, folder: string): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    if (NOT_SOURCES.test(entry.name)) return [];
    return entry.isDirectory() ? walk(root, join(folder, entry.name)) : entry.isFile() ? join(folder, entry.name) : [];
  });
}

/**
 * The sources below a folder, and the folders that they may include headers from.
 * Those in `quoted` would hide a standard header, so they serve `#include "name"` alone.
 */
export function lookAround(root: string): { sources: Found[]; includes: string[]; quoted: string[] } {
  const files = walk(root, '.').sort();
  const read = (path: string): string =>
    readFileSync(join(root, path), 'utf8').replace(COMMENT_OR_LITERAL, (match) =>
      match.startsWith('/') ? ' ' : match,
    );
  const headers = files.filter((path) => HEADER.test(path));
  const usesHip = (path: string): boolean => /hip\/hip_runtime\.h/.test(read(path));
  const paths = files.filter((path) => SOURCE.test(path));
  // HIP programs often keep their kernels in .cpp or .cu files.
  const isHipProject = paths.some((path) => path.endsWith('.hip')) || [...paths, ...headers].some(usesHip);
  const sources = paths.map((path) => {
    const text = read(path).replace(COMMENT_OR_LITERAL, ' ');
    const guess = /\b__(?:global|device)__\b|<<</.test(text) ? (isHipProject ? 'hip' : 'cuda') : undefined;
    const platform = path.endsWith('.c') ? undefined : usesHip(path) ? 'hip' : (BY_EXTENSION[extname(path)] ?? guess);
    return { path, platform, hasMain: /\bint\s+main\s*\(/.test(text) };
  });

  // The folder that makes an include find its header, where the including file's own does not.
  const includes = new Set<string>();
  for (const path of [...paths, ...headers]) {
    for (const [, quote, name = ''] of read(path).matchAll(/^\s*#\s*include\s*(["<])([^">\n]+)/gm)) {
      if (quote === '"' ? headers.includes(join(dirname(path), name)) : STANDARD_HEADER.test(name)) continue;
      const header = headers.find((header) => `/${header}`.endsWith(`/${name}`));
      if (header) includes.add(join(header.slice(0, -name.length), '.'));
    }
  }
  const hiding = headers.filter((header) => STANDARD_HEADER.test(basename(header))).map(dirname);
  const folders = [...includes].sort();
  return {
    sources,
    includes: folders.filter((folder) => !hiding.includes(folder)),
    quoted: folders.filter((folder) => hiding.includes(folder)),
  };
}

/** A program for each `main`. What they share, or code for a second platform, goes into libraries. */
export function draftTargets(sources: readonly Found[], name: string): Record<string, DraftTarget> {
  const mains = sources.filter((source) => source.hasMain);
  const platforms = [...new Set(sources.flatMap((source) => source.platform ?? []))];
  const entries = (own: readonly Found[]): DraftTarget['sources'] => entriesFor(own, sources);
  if (mains.length <= 1 && platforms.length <= 1)
    return { [name]: { kind: mains.length > 0 ? 'executable' : 'static', sources: entries(sources) } };

  const targets: Record<string, DraftTarget> = {};
  const add = (wanted: string, target: DraftTarget): string => {
    let free = wanted;
    for (let count = 2; Object.hasOwn(targets, free); count++) free = `${wanted}${count}`;
    targets[free] = target;
    return free;
  };
  const libraries = (platforms.length > 0 ? platforms : [undefined]).flatMap((platform, index) => {
    const own = sources.filter(
      (source) => !source.hasMain && (source.platform === platform || (!source.platform && index === 0)),
    );
    return own.length > 0
      ? add(platforms.length > 1 ? `${platform}-common` : 'common', { kind: 'static', sources: entries(own) })
      : [];
  });
  for (const main of mains) {
    const stem = basename(main.path, extname(main.path));
    const wanted =
      stem.toLowerCase() === 'main'
        ? /^(?:\.|src)$/.test(dirname(main.path))
          ? name
          : basename(dirname(main.path))
        : stem;
    add(wanted, { kind: 'executable', sources: entries([main]), ...(libraries.length > 0 && { deps: libraries }) });
  }
  return targets;
}

/** A glob where it would match just these files, so that new ones are picked up; paths otherwise. */
function entriesFor(own: readonly Found[], all: readonly Found[]): DraftTarget['sources'] {
  const globOf = ({ path }: Found): string => join(dirname(path), `*${extname(path)}`);
  const byLanguage = new Map<string | undefined, Set<string>>();
  for (const source of own) {
    const isWhole =
      /^[\w ./+-]+$/.test(dirname(source.path)) &&
      all.every(
        (other) => globOf(other) !== globOf(source) || (own.includes(other) && other.platform === source.platform),
      );
    const language = source.platform === BY_EXTENSION[extname(source.path)] ? undefined : source.platform;
    byLanguage.set(
      language,
      (byLanguage.get(language) ?? new Set<string>()).add(isWhole ? globOf(source) : source.path.replace(/^!/, './!')),
    );
  }
  return [...byLanguage].flatMap(([language, files]): DraftTarget['sources'] =>
    language ? [{ files: [...files], language }] : [...files],
  );
}
