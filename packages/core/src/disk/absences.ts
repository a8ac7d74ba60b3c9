import { readdirSync } from 'node:fs';
import { under } from './paths.ts';

/** From this many names on, reading a folder costs less than asking for each. */
const MANY = 48;

/** Gives those of the paths that their folder's listing shows to be absent. The rest need a look of their own. */
export function surelyAbsent(root: string, sortedPaths: readonly string[]): string[] {
  const absent: string[] = [];
  for (let start = 0, end = 0; start < sortedPaths.length; start = end) {
    const first = sortedPaths[start] ?? '';
    const folder = first.slice(0, first.lastIndexOf('/') + 1);
    const isInFolder = (path = ''): boolean => path.startsWith(folder) && !path.includes('/', folder.length);
    for (end = start + 1; end < sortedPaths.length && isInFolder(sortedPaths[end]); ) end++;
    const names = end - start >= MANY ? namesIn(under(root, folder)) : undefined;
    if (!names) continue;
    for (const path of sortedPaths.slice(start, end)) {
      // Some file systems ignore case, and have rules of their own for letters outside ASCII.
      const name = path.slice(folder.length).toLowerCase();
      if (/^\w[\w.+-]*$/.test(name) && !names.has(name)) absent.push(path);
    }
  }
  return absent;
}

function namesIn(folder: string): Set<string> | undefined {
  try {
    return new Set(readdirSync(folder).map((name) => name.toLowerCase()));
  } catch {
    // A folder may let us in, and still not be listed.
    return undefined;
  }
}
