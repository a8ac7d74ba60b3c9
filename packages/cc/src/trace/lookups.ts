import type { Reader } from '@offload/plugin';
import { type IncludePath, isWithin, noteMiss, pathIn } from './include-path.ts';
import type { Lookup } from './source-scan.ts';

const MOST_FOLDERS = 1000;

/** Notes the places where a new file would have been found instead of those that one compile read. */
export class Lookups {
  readonly #search: IncludePath;
  readonly #read: ReadonlySet<string>;
  readonly #reader: Reader;
  readonly #done = new Set<string>();
  /** Files that an include leads to, and that the depfile doesn't list by that path. */
  readonly unlisted = new Set<string>();

  constructor(search: IncludePath, read: readonly string[], reader: Reader) {
    this.#search = search;
    this.#read = new Set(read);
    this.#reader = reader;
  }

  /** However it was asked for, a file came from a folder of the search path under some name, or from none. */
  noteShadows(path: string): void {
    const folders = [...this.#search.quoted, ...this.#search.angled];
    for (const [index, name] of this.#namesOf(path, folders))
      for (const earlier of folders.slice(0, index)) noteMiss(earlier, name, this.#reader);
  }

  /** A file with a computed include may have asked for any of them, and looks in its own folder first. */
  noteComputed(folder: string, paths: readonly string[]): void {
    const reader = this.#reader;
    const folders = [...this.#search.quoted, ...this.#search.angled];
    // One fact for a system folder, where new files are rare, in place of one for each name.
    const listed = isWithin(`${folder}/`, this.#search.system)
      ? new Set(['.', '..', ...reader.list(folder)])
      : undefined;
    for (const path of paths) {
      for (const [, name] of this.#namesOf(path, folders))
        if (!listed || listed.has(name.split('/', 1)[0] ?? '')) noteMiss(folder, name, reader);
    }
  }

  /** For a look-up whose name is unknown. Its job always runs, but a watch must still be woken by the header. */
  noteAnyName(askers: readonly string[]): void {
    const { quoted, angled, system } = this.#search;
    const isOwn = (folder: string): boolean => !(folder.startsWith('/') && system.includes(folder));
    const folders = new Set([...askers, ...quoted, ...angled].filter(isOwn));
    for (const folder of folders) {
      for (const name of this.#reader.list(folder)) {
        const path = pathIn(folder, name);
        // What a build writes must not start another.
        const isSkipped = /^\.|^node_modules$/.test(name) || this.#reader.peek(`${path}/.offload`) !== 'absent';
        if (!isSkipped && folders.size < MOST_FOLDERS && this.#reader.peek(`${path}/`) === 'other') folders.add(path);
      }
    }
  }

  /** Repeats a look-up whose name is known, from a file in the folder `from`. */
  replay({ name, kind, quoted, next, embed }: Lookup, from: string): void {
    const search = this.#search;
    const folders = [...(quoted ? [from, ...search.quoted] : []), ...(embed ? search.embed : search.angled)];
    const id = `${kind} ${next} ${embed} ${quoted ? from : ''} ${name}`;
    if (this.#done.has(id)) return;
    this.#done.add(id);

    const paths = folders.map((folder) => pathIn(folder, name));
    const wasRead = (path: string): boolean => this.#read.has(path);
    const exists = (path: string): boolean => this.#reader.peek(path) === 'file';
    // A file before the one that was read either is skipped by `#include_next`, or appeared during the run.
    let found = next ? paths.findLastIndex(wasRead) : paths.findIndex(wasRead);
    if (found < 0) found = next ? paths.findLastIndex(exists) : paths.findIndex(exists);
    // An include that finds nothing was never reached, or the compile would have failed.
    if (found < 0 && kind === 'include') return;

    const path = paths[found];
    if (kind === 'include' && path !== undefined && !wasRead(path)) this.unlisted.add(path);
    const end = kind === 'probe' && (next || found < 0) ? paths.length : found + (kind === 'probe' ? 1 : 0);
    for (const folder of folders.slice(0, end)) noteMiss(folder, name, this.#reader);
  }

  *#namesOf(path: string, folders: readonly string[]): Generator<[index: number, name: string]> {
    for (const [index, folder] of folders.entries()) {
      if (isWithin(path, [folder])) yield [index, folder === '.' ? path : path.slice(folder.length + 1)];
    }
  }
}
