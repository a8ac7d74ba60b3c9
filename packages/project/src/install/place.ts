import { chmodSync, constants, copyFileSync, lstatSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { digestOf, digestOfFile, linkAtomically, messageOf, Problem, replaceFile } from '@offload/core';
import type { Entry } from './manifest.ts';

/**
 * Puts the files in place, each at once, so that a running program keeps its old one. One that is right already is
 * left alone, so that nothing which includes it is rebuilt.
 */
export function* placeFiles(all: readonly Entry[], destination: string): Generator<{ path: string; changed: boolean }> {
  const entries = withoutRepeats(all).map((entry) => ({ entry, path: `${destination}/${entry.path}` }));
  for (const { path } of entries) checkRoom(path);
  for (const { entry, path } of entries) {
    try {
      const changed = !isInPlace(entry, path);
      if (changed) place(entry, path);
      yield { path, changed };
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code !== 'EACCES' && code !== 'EROFS' && code !== 'EPERM') throw error;
      throw new Problem(`can't write ${path}: ${messageOf(error).split(',')[0]}`, {
        where: '--prefix',
        fix: 'Name a folder that you may write to.',
        cause: error,
      });
    }
  }
}

function contentOf(entry: Entry): string {
  return 'link' in entry ? entry.link : 'text' in entry ? digestOf(entry.text) : digestOfFile(entry.from);
}

function withoutRepeats(entries: readonly Entry[]): Entry[] {
  const byPath = new Map<string, Entry>();
  const origin = (entry: Entry): string => `${'from' in entry ? entry.from : 'a file'} of ${entry.target}`;
  for (const entry of entries) {
    const other = byPath.get(entry.path);
    if (!other) byPath.set(entry.path, entry);
    else if (origin(other) !== origin(entry) && contentOf(other) !== contentOf(entry))
      throw new Problem(`both ${origin(other)} and ${origin(entry)} would be installed as ${entry.path}`, {
        fix: 'Rename one, or move it into a folder of its own.',
      });
  }
  return [...byPath.values()];
}

/** Before anything is written, so that no installation is left half done for this. */
function checkRoom(path: string): void {
  const above: string[] = [];
  for (let folder = dirname(path); folder !== '/'; folder = dirname(folder)) above.unshift(folder);
  const file = above.find((folder) => statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false);
  if (file === undefined && !lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new Problem(`can't install ${path}: ${file ? `${file} is not a folder` : 'a folder is in its place'}`, {
    where: '--prefix',
    fix: 'Remove that, or name another prefix.',
  });
}

const modeOf = (entry: Entry): number => ('from' in entry && entry.executable ? 0o755 : 0o644);

function isInPlace(entry: Entry, path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if ('link' in entry) return stats?.isSymbolicLink() === true && readlinkSync(path) === entry.link;
  // The prefix may be the project's own folder.
  if ('from' in entry && entry.from === path) return true;
  return stats?.isFile() === true && (stats.mode & 0o777) === modeOf(entry) && digestOfFile(path) === contentOf(entry);
}

function place(entry: Entry, path: string): void {
  if ('link' in entry) linkAtomically(path, entry.link);
  else
    replaceFile(path, (draft) => {
      if ('text' in entry) writeFileSync(draft, entry.text);
      else copyFileSync(entry.from, draft, constants.COPYFILE_FICLONE);
      chmodSync(draft, modeOf(entry));
    });
}
