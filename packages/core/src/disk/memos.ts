import { readdirSync, readFileSync } from 'node:fs';
import type { Workspace } from '../build/checkout.ts';
import type { Outcome, Reader, Remembering } from '../model/reader.ts';
import { parseJson, under, writeAtomically } from './atomic.ts';
import { type Digest, digestOf, digestOfJson } from './digest.ts';
import type { Fact } from './files.ts';
import type { JobRecord } from './record.ts';

/** The reader behind every plan, probe and trace. `reads()` turns what it saw into lists for a record. */
export class NotingReader implements Reader {
  readonly root: string;
  readonly #workspace: Workspace;
  /** Each as it was first seen. In a watch, it may be seen anew before the reader is done. */
  readonly #facts = new Map<string, Fact>();
  readonly #lists = new Set<Digest>();

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
    this.root = workspace.root;
  }

  reads(): Digest[] {
    // What lies outside the project is mostly the same for all jobs, so in a list of its own it is kept once.
    const facts = [...this.#facts].sort(([a], [b]) => (a < b ? -1 : 1));
    const groups = [false, true].map((outside) => facts.filter(([path]) => path.startsWith('/') === outside));
    const own = groups.flatMap((group) => (group.length > 0 ? this.#workspace.validator.note(group) : []));
    return [...new Set([...own, ...this.#lists])];
  }

  /** Takes on what some other piece of work read. */
  adopt(reads: readonly Digest[]): void {
    for (const list of reads) this.#lists.add(list);
  }

  depend(...paths: string[]): void {
    for (const path of paths) this.fact(path);
  }

  fact(path: string): string {
    const fact = this.#facts.get(path) ?? this.#workspace.files.fact(path);
    this.#facts.set(path, fact);
    return fact;
  }

  exists(path: string): boolean {
    this.fact(path);
    return this.#workspace.files.exists(path);
  }

  isFile(path: string): boolean {
    this.fact(path);
    return this.#workspace.files.isFile(path);
  }

  peek(path: string): 'file' | 'other' | 'absent' {
    const { files } = this.#workspace;
    return files.isFile(path) ? 'file' : files.exists(path) ? 'other' : 'absent';
  }

  text(path: string): string | undefined {
    return this.isFile(path) ? new TextDecoder().decode(readFileSync(under(this.root, path))) : undefined;
  }

  list(folder: string): string[] {
    return this.exists(`${folder}/`) ? readdirSync(under(this.root, folder)).sort() : [];
  }

  write(path: string, text: string): void {
    const digest = digestOf(text);
    if (this.fact(path) === digest) return;
    writeAtomically(under(this.root, path), text);
    this.#workspace.files.wrote(path, digest);
    this.#facts.set(path, digest);
  }

  run(argv: readonly string[], options: { env: Record<string, string>; cwd?: string }): Promise<Outcome> {
    return this.#workspace.query(argv, options);
  }

  async remember<T>(key: unknown, compute: (reader: Reader) => T | Promise<T>, options: Remembering = {}): Promise<T> {
    const memo = await this.#workspace.memos.get(key, compute, options);
    this.adopt(memo.record.reads);
    return memo.value as T;
  }
}

interface Memo {
  record: JobRecord;
  value: unknown;
}

function hasValue({ stdout }: JobRecord): boolean {
  return Object.hasOwn(Object(parseJson(Buffer.from(stdout))), 'value');
}

/** Probes, plans and scans, cached like jobs: a record whose standard output is the value. */
export class Memos {
  /** Those that go into the build state, so that a no-op needs nothing from the cache. */
  readonly used = new Map<Digest, JobRecord>();
  saved = new Map<Digest, JobRecord>();
  changed = false;
  readonly #latest = new Map<Digest, Promise<Memo>>();
  readonly #workspace: Workspace;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  async get(name: unknown, compute: (reader: Reader) => unknown, { fresh, shared }: Remembering): Promise<Memo> {
    const key = digestOfJson(['memo', this.#workspace.version, name]);
    const latest = fresh ? undefined : this.#latest.get(key);
    if (latest) {
      const memo = await latest;
      if (!this.#workspace.validator.firstChange(memo.record.reads)) return memo;
      if (this.#latest.get(key) !== latest) return this.get(name, compute, { shared });
    }
    const pending = this.#obtain(key, compute, { fresh, shared });
    this.#latest.set(key, pending);
    pending.catch(() => this.#latest.delete(key));
    return pending;
  }

  async #obtain(key: Digest, compute: (reader: Reader) => unknown, { fresh, shared }: Remembering): Promise<Memo> {
    const workspace = this.#workspace;
    const saved = this.saved.get(key);
    const record = fresh
      ? undefined
      : saved && !workspace.validator.firstChange(saved.reads)
        ? saved
        : (workspace.recall(key) ?? (shared ? await workspace.recallRemotely(key, hasValue) : undefined));
    if (!record) return this.#compute(key, compute, shared);
    this.#use(key, record);
    return { record, value: JSON.parse(record.stdout).value };
  }

  async #compute(key: Digest, compute: (reader: Reader) => unknown, shared = false): Promise<Memo> {
    const reader = new NotingReader(this.#workspace);
    const start = Date.now();
    const value = await compute(reader);
    const stdout = JSON.stringify({ value });
    const record: JobRecord = { reads: reader.reads(), variables: {}, outputs: [], stdout, stderr: '', salt: '' };
    const unsteady = this.#workspace.validator.firstUnsteady(record.reads, start);
    if (unsteady === undefined) {
      this.#workspace.keep(key, record);
      if (shared) this.#workspace.remoteStore?.share(key, record);
      this.#use(key, record);
    } else {
      // The value may stem from the file's other content, so nothing that is built on it may be reused.
      record.reads.push(this.#workspace.validator.never(unsteady));
    }
    return { record, value };
  }

  #use(key: Digest, record: JobRecord): void {
    this.changed ||= this.saved.get(key) !== record;
    this.used.set(key, record);
  }
}
