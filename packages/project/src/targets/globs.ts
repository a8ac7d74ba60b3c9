import { Problem, type Reader } from '@offload/core';
import { projectPath } from '@offload/plugin';

export interface GlobScope {
  reader: Reader;
  /** This build's output folder, and the config's own if that is another. */
  outDirs: readonly string[];
  /** Files that will exist by the time they are needed. */
  generated: ReadonlySet<string>;
}

// Loading the glob libraries and compiling a pattern take a tenth of a no-op, which needs neither.
const matching = (): Promise<typeof import('./glob-match.ts')> => import('./glob-match.ts');

export function isExclusion(pattern: string): boolean {
  return pattern.startsWith('!');
}

/** Tells whether the `!` entries among some patterns leave a file out. */
export async function excluder(patterns: readonly string[], root: string): Promise<(path: string) => boolean> {
  const exclusions = patterns.filter(isExclusion).map((pattern) => projectPath(root, pattern.slice(1)));
  if (exclusions.length === 0) return () => false;
  const matches = (await matching()).matcher([...exclusions, ...exclusions.map((pattern) => `${pattern}/**`)], true);
  return (path) => exclusions.includes(path) || matches(path);
}

/** The files that one path or glob names, sorted. It is an error to name none. */
export async function expand(
  pattern: string,
  where: string,
  { reader, outDirs, generated }: GlobScope,
): Promise<string[]> {
  const path = projectPath(reader.root, pattern);
  if (generated.has(path) || reader.peek(path) === 'file') return [path];
  if (reader.exists(path)) {
    throw new Problem(`${pattern} is a folder`, {
      where,
      fix: `Name its files with a glob, such as '${path}/**/*.hip'.`,
    });
  }

  const onDisk = await reader.remember(['glob', reader.root, path, outDirs], async (reader) =>
    (await matching()).filesOnDisk(path, outDirs, reader),
  );
  const toCome = generated.size > 0 ? [...generated].filter((await matching()).matcher([path], false)) : [];
  const files = [...new Set([...onDisk, ...toCome])].sort();
  if (files.length > 0) return files;
  if (/[*?[{]/.test(path))
    throw new Problem(`${pattern} matches no file`, { where, fix: "Globs start at the config's folder." });
  throw new Problem(`${pattern} does not exist`, {
    where,
    fix: "Paths start at the config's folder. A generated file needs its target in `deps`.",
  });
}
