import { isAbsolute } from 'node:path';
import { Problem, type Reader } from '@offload/core';
import picomatch from 'picomatch';
import { globSync, isDynamicPattern } from 'tinyglobby';
import { projectPath } from './paths.ts';

export interface GlobScope {
  reader: Reader;
  outDir: string;
  /** Files that will exist by the time they are needed. */
  generated: ReadonlySet<string>;
  /** Collects the folders in which a new file could change a match. */
  onGlob(base: string, deep: boolean): void;
}

export function isExclusion(pattern: string): boolean {
  return pattern.startsWith('!');
}

/** Tells whether the `!` entries among some patterns leave a file out. */
export function excluder(patterns: readonly string[], root: string): (path: string) => boolean {
  const exclusions = patterns.filter(isExclusion).map((pattern) => bare(projectPath(root, pattern.slice(1))));
  const matches = picomatch([...exclusions, ...exclusions.map((pattern) => `${pattern}/**`)], { dot: true });
  return (path) => exclusions.length > 0 && (exclusions.includes(bare(path)) || matches(bare(path)));
}

/** The files that one path or glob names, sorted. It is an error to name none. */
export function expand(pattern: string, where: string, { reader, outDir, generated, onGlob }: GlobScope): string[] {
  const path = projectPath(reader.root, pattern);
  if (generated.has(path) || reader.peek(path) === 'file') return [path];
  if (reader.peek(path) === 'other')
    throw new Problem(`${pattern} is a folder`, {
      where,
      fix: `Name its files with a glob, such as '${path}/**/*.hip'.`,
    });

  const { base, glob } = picomatch.scan(bare(path));
  onGlob(base || '.', glob.includes('/') || glob.includes('**'));
  if (!isDynamicPattern(path))
    throw new Problem(`${pattern} does not exist`, {
      where,
      fix: "Paths start at the config's folder. A generated file needs its target in `deps`.",
    });

  const skipped = ['**/node_modules', outDir].filter(
    (folder) => folder !== '.' && !path.includes(folder.replace('**/', '')),
  );
  const ignore = skipped.map((folder) => `${folder}/**`);
  const onDisk = globSync(bare(path), {
    cwd: reader.root,
    ignore,
    expandDirectories: false,
    absolute: isAbsolute(path),
  });
  const matches = picomatch(bare(path));
  const files = new Set([
    ...onDisk.map((file) => projectPath(reader.root, file)),
    ...[...generated].filter((file) => matches(bare(file))),
  ]);
  if (files.size === 0)
    throw new Problem(`${pattern} matches no file`, { where, fix: "Globs start at the config's folder." });
  return [...files].sort();
}

function bare(path: string): string {
  return path.replace(/^\.\//, '');
}
