import { readFileSync, realpathSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { type Reader, under } from '@offload/plugin';
import { firstBytes } from '../command/first-bytes.ts';

const MAGIC = '!<thin>\n';
const HEADER_BYTES = 60;

/** The files, and the members of those that are thin archives: such an archive holds only its members' names. */
export function withThinMembers(paths: readonly string[], reader: Reader): string[] {
  const all = new Set(paths);
  const opened = new Set<string>();
  for (const path of all) {
    if (/\.(?:o|so|bc|c|cc|cpp|cxx|cu|hip)$/.test(path) || reader.peek(path) !== 'file') continue;
    const names = memberNames(under(reader.root, path));
    if (names.length === 0) continue;
    // An archive that names itself would get a longer path on every turn.
    const place = `${realpathSync.native(under(reader.root, dirname(path)))}/${basename(path)}`;
    if (opened.has(place)) continue;
    opened.add(place);
    for (const name of names) all.add(under(dirname(path), name));
  }
  return [...all];
}

function memberNames(path: string): string[] {
  if (firstBytes(path, MAGIC.length) !== MAGIC) return [];

  // The table of names is called `//`. Only the table of symbols may come before it.
  const archive = readFileSync(path);
  for (let at = MAGIC.length; at + HEADER_BYTES <= archive.length; ) {
    const header = archive.toString('latin1', at, at + HEADER_BYTES);
    const end = at + HEADER_BYTES + (Math.abs(Number(header.slice(48, 58))) || 0);
    if (header.startsWith('// '))
      return archive
        .toString('utf8', at + HEADER_BYTES, end)
        .split('/\n')
        .slice(0, -1)
        .filter((name) => !name.includes('\0'));
    at = end + (end % 2);
  }
  return [];
}
