import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { projectPath } from '@offload/plugin';
import { HEADER } from '../targets/sources.ts';

export interface Header {
  from: string;
  /** The name that includes it. */
  path: string;
  /** Its name or its folder says that it is a header. Any other file is one only if a header includes it. */
  isEvident: boolean;
}

/** A folder that is named by an absolute path outside the project is somebody else's, and stays where it is. */
export function isForeign(folder: string, root: string): boolean {
  return isAbsolute(projectPath(root, folder));
}

/** The files in some folders of headers. In a folder called `include`, every file is one. */
export function publicFiles(folders: readonly string[], root: string, skipped: readonly string[]): Header[] {
  return folders.flatMap((given) => {
    const folder = resolve(root, given);
    const names = isForeign(given, root) ? [] : filesBelow(folder, skipped, []);
    const isEvident = (name: string): boolean => basename(folder) === 'include' || HEADER.test(name);
    return names.map((path) => ({ from: `${folder}/${path}`, path, isEvident: isEvident(path) }));
  });
}

/** Some headers, and those of the others that they include, without which they would be of no use. */
export function withIncluded(headers: readonly Header[], others: readonly Header[]): Header[] {
  const byPath = new Map([...others, ...headers].map((header) => [header.path, header]));
  const reached = new Set(headers);
  for (const { from, path } of others.length > 0 ? reached : []) {
    for (const [, name = ''] of readFileSync(from, 'utf8').matchAll(/#\s*include\s*["<]([^">\n]+)/g)) {
      const found = byPath.get(join(dirname(path), name)) ?? byPath.get(name);
      if (found) reached.add(found);
    }
  }
  return [...reached];
}

/** It follows links, as a compiler does. `above` holds the real folders on the way, which a link may lead back to. */
function filesBelow(folder: string, skipped: readonly string[], above: readonly string[]): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  const real = realpathSync(folder);
  if (above.includes(real)) return [];
  return readdirSync(folder)
    .sort()
    .flatMap((name) => {
      const path = `${folder}/${name}`;
      if (/^\.|^node_modules$|~$/.test(name) || skipped.includes(path)) return [];
      if (statSync(path, { throwIfNoEntry: false })?.isFile()) return name;
      return filesBelow(path, skipped, [...above, real]).map((below) => `${name}/${below}`);
    });
}
