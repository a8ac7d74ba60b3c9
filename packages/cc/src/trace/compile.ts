import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Arg, type Reader, type Trace, under } from '@offload/plugin';
import { findFlag, valuesOf } from '../command/args.ts';
import { type IncludePath, isWithin, lookUp, noteMiss, pathIn } from './include-path.ts';
import { headerNamesIn, type Lookup, scanSource } from './source-scan.ts';

interface Findings {
  /** The first file that uses `__DATE__` or its kin. */
  clock?: string;
  /** The first file whose inline assembly reads a file that we can't name. */
  opaque?: string;
  usesArchList: boolean;
  assembled: string[];
}

export interface Compile {
  args: readonly Arg[];
  env: Record<string, string>;
  search: IncludePath;
  /** From its depfile; the source first. */
  read: string[];
}

/** Works out all that a compile depends on: the files it read, and the paths where a new file would change it. */
export async function traceCompile({ args, env, search, read }: Compile, reader: Reader): Promise<Trace> {
  const missing = read.find((path) => reader.peek(path) !== 'file');
  if (missing !== undefined) return { volatile: `it read ${missing}, which is not there` };

  // System headers get a list of their own, which is scanned once and shared by all jobs that read the same ones.
  const isSystem = (path: string): boolean => isWithin(path, search.system);
  const system = [...new Set(read.filter(isSystem))].sort();
  const shared = await reader.remember(['headers', search.quoted, search.angled, system], (reader) =>
    new Walk(search, system, reader).over(system),
  );

  const walk = new Walk(search, read, reader);
  const macros = args.filter(
    (arg, index): arg is string => typeof arg === 'string' && (args[index - 1] === '-D' || arg.startsWith('-D')),
  );
  const forced = [...valuesOf(args, '-include'), ...valuesOf(args, '-imacros')];
  const commandLine = [
    ...forced.map((name) => `#include "${name}"`),
    ...macros.map((macro) => `#define ${macro}`),
  ].join('\n');
  const own = walk.over(
    read.filter((path) => !isSystem(path)),
    commandLine,
  );

  const clock = env.SOURCE_DATE_EPOCH ? undefined : (own.clock ?? shared.clock);
  const opaque = own.opaque ?? shared.opaque;
  const assembled = [...own.assembled, ...shared.assembled];
  return {
    variables: own.usesArchList || shared.usesArchList ? ['__CUDA_ARCH_LIST__'] : [],
    // Inline assembly stays text in bitcode, and reads its files when that is compiled.
    deferred: findFlag(args, /^-(?:emit-llvm|S$|flto)/) ? (opaque ? 'unknown' : assembled) : [],
    volatile: clock
      ? `${clock} uses the date or time`
      : opaque && `${opaque} has inline assembly that reads files which we can't name`,
  };
}

/** Replays the look-ups of some files against the search path. */
class Walk {
  readonly #search: IncludePath;
  readonly #read: Set<string>;
  readonly #reader: Reader;
  readonly #explained = new Set<string>();
  readonly #done = new Set<string>();

  constructor(search: IncludePath, read: readonly string[], reader: Reader) {
    this.#search = search;
    this.#read = new Set(read);
    this.#reader = reader;
  }

  over(files: readonly string[], commandLine?: string): Findings {
    const findings: Findings = { usesArchList: false, assembled: [] };
    const texts = files.map((path) => ({ path, folder: dirname(path), text: this.#reader.text(path) ?? '' }));
    if (commandLine !== undefined) texts.push({ path: 'a define', folder: '.', text: commandLine });
    const computing: string[] = [];

    for (const { path, folder, text } of texts) {
      const scan = scanSource(text);
      for (const lookup of scan.lookups) this.#replay(lookup, folder);
      if (scan.computes) computing.push(folder);
      if (scan.usesClock) findings.clock ??= path;
      findings.usesArchList ||= scan.usesArchList;
      for (const name of scan.assembled) {
        if (name === null) findings.opaque ??= path;
        const found = name === null ? undefined : lookUp(name, ['.', ...this.#search.angled], this.#reader);
        if (found !== undefined) findings.assembled.push(found);
      }
    }
    this.#reader.depend(...findings.assembled);

    const [source] = commandLine === undefined ? [] : files;
    for (const path of files) if (path !== source && !this.#explained.has(path)) this.#explain(path, computing);
    if (commandLine !== undefined) {
      const names = computing.length > 0 ? new Set(texts.flatMap(({ text }) => headerNamesIn(text))) : [];
      for (const name of names) {
        for (const folder of new Set(computing))
          this.#replay({ name, kind: 'probe', quoted: true, next: true, embed: false }, folder);
      }
    }
    return findings;
  }

  #replay({ name, kind, quoted, next, embed }: Lookup, from: string): void {
    const id = `${kind} ${next} ${embed} ${quoted ? from : ''} ${name}`;
    if (this.#done.has(id)) return;
    this.#done.add(id);

    const search = this.#search;
    const folders = [...(quoted ? [from, ...search.quoted] : []), ...(embed ? search.embed : search.angled)];
    const paths = folders.map((folder) => pathIn(folder, name));
    const wasRead = (path: string): boolean => this.#read.has(path);
    const exists = (path: string): boolean => this.#reader.peek(path) === 'file';
    // A file before the one that was read either is skipped by `#include_next`, or appeared during the run.
    let found = next ? paths.findLastIndex(wasRead) : paths.findIndex(wasRead);
    if (found < 0) {
      found = next ? paths.findLastIndex(exists) : paths.findIndex(exists);
      // GCC lists a system header by its real path, which hides the links on the way to it.
      const path = paths[found];
      if (path !== undefined && wasRead(realpathSync.native(under(this.#reader.root, path)))) this.#reader.depend(path);
    }
    // An include that finds nothing was never reached, or the compile would have failed.
    if (found < 0 && kind === 'include') return;

    const end = kind === 'probe' && (next || found < 0) ? paths.length : found + (kind === 'probe' ? 1 : 0);
    for (const folder of folders.slice(0, end)) noteMiss(folder, name, this.#reader);
    for (const path of paths.slice(0, found + 1)) this.#explained.add(path);
  }

  /** For a file that no literal name leads to: it may have been asked for by any name that would find it. */
  #explain(path: string, includers: readonly string[]): void {
    const folders = [...new Set([...includers, ...this.#search.quoted, ...this.#search.angled])];
    for (const [index, folder] of folders.entries()) {
      if (!isWithin(path, [folder])) continue;
      const name = folder === '.' ? path : path.slice(folder.length + 1);
      for (const earlier of folders.slice(0, index)) noteMiss(earlier, name, this.#reader);
    }
  }
}
