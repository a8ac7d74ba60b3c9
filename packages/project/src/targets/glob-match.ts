import { readdirSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Reader } from '@offload/core';
import { projectPath } from '@offload/plugin';
import picomatch from 'picomatch';
import { globSync } from 'tinyglobby';

const bare = (path: string): string => path.replace(/^\.\//, '');

export function matcher(patterns: readonly string[], dot: boolean): (path: string) => boolean {
  const matches = picomatch(patterns.map(bare), { dot });
  return (path) => matches(bare(path));
}

/** Notes each folder that the search looks into, so that its result holds until one of them changes. */
export function filesOnDisk(glob: string, outDirs: readonly string[], reader: Reader): string[] {
  const { root } = reader;
  const noting = (folder: string): unknown => {
    const path = projectPath(root, folder);
    reader.depend(`${path}/`);
    const entries = readdirSync(folder, { withFileTypes: true });
    // A link may come to point elsewhere.
    for (const entry of entries)
      if (entry.isSymbolicLink()) reader.depend(`${path}/${entry.name}`, `${path}/${entry.name}/`);
    return entries;
  };
  const skipped = ['**/node_modules', ...outDirs].filter(
    (folder) => folder !== '.' && !`/${glob}`.includes(`/${folder.replace('**/', '')}/`),
  );
  const files = globSync(bare(glob), {
    cwd: root,
    ignore: skipped.map((folder) => `${folder}/**`),
    expandDirectories: false,
    absolute: isAbsolute(glob),
    fs: { readdirSync: noting as typeof readdirSync },
  });
  return files.map((file) => projectPath(root, file));
}
