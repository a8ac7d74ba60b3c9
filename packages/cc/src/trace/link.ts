import { basename, dirname, normalize } from 'node:path';
import type { Arg, Reader, Trace } from '@offload/plugin';
import { noteMiss } from './include-path.ts';
import { withThinMembers } from './thin-archive.ts';

export function libraryFoldersOf(args: readonly Arg[]): string[] {
  return args.flatMap((arg, index) => {
    if (typeof arg !== 'string') return [];
    return args[index - 1] === '-L' || args[index - 1] === '--library-path'
      ? arg
      : (/^(?:-L|--library-path=)(.+)/s.exec(arg)?.[1] ?? []);
  });
}

/** Notes what a linker read, and each place where it would have found a library first. */
export function traceLink(
  read: readonly string[],
  args: readonly Arg[],
  folders: readonly string[],
  reader: Reader,
): Trace {
  const named = new Set(args);
  const places = folders.map((folder) => normalize(`${folder}/`));
  for (const path of new Set(read)) {
    // What is gone was the linker's own temporary file, such as an object from link-time optimisation.
    if (reader.peek(path) !== 'file') continue;
    reader.depend(...withThinMembers([path], reader));
    if (named.has(path)) continue;

    const index = places.indexOf(normalize(`${dirname(path)}/`));
    const stem = /^(lib.*)\.(?:so|a)$/.exec(basename(path))?.[1];
    const names = stem ? [`${stem}.so`, `${stem}.a`] : [basename(path)];
    // One from the linker's built-in folders comes after all of ours.
    for (const folder of index < 0 ? folders : folders.slice(0, index)) {
      for (const name of names) noteMiss(folder, name, reader);
    }
    if (path.endsWith('.a') && stem) reader.depend(`${dirname(path)}/${stem}.so`);
  }
  return {};
}
