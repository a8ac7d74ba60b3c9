import { parseJson } from './atomic.ts';
import { type Digest, digestOfJson, isDigest } from './digest.ts';
import type { Fact, Files } from './files.ts';

/** Paths, each with what stood there. Jobs share lists by digest, so a thousand jobs keep one list of SDK headers. */
export type Facts = readonly (readonly [path: string, fact: Fact])[];

export interface Blob {
  digest: Digest;
  executable: boolean;
}

/** One result under a key, with the conditions under which it holds. */
export interface JobRecord {
  /** Digests of the lists of facts that the run depended on: files that it read, and paths that must stay absent. */
  reads: Digest[];
  /** The values of those of the job's variables that mattered. */
  variables: Record<string, string>;
  /** In the order of the job's outputs. A record names no path to write, so a bad one can't reach beyond them. */
  outputs: Blob[];
  stdout: string;
  stderr: string;
  /** Stands for files that the outputs name without holding, so that whatever consumes them is keyed on those too. */
  salt: string;
}

/** Enough for the branches that a person moves between. */
const RECORDS_PER_KEY = 16;

/** The records in a key's entry, the most recent first. */
export function recordsIn(entry: unknown, key: Digest): JobRecord[] {
  const { key: own, records } = (entry ?? {}) as { key?: unknown; records?: unknown };
  return own === key && Array.isArray(records) ? records.filter(isRecord) : [];
}

/** A new record replaces one with the same conditions. */
export function withRecord(records: readonly JobRecord[], record: JobRecord): JobRecord[] {
  const conditions = ({ reads, variables }: JobRecord): string => JSON.stringify([reads, variables]);
  return [record, ...records.filter((other) => conditions(other) !== conditions(record))].slice(0, RECORDS_PER_KEY);
}

function isRecord(value: unknown): value is JobRecord {
  const record = value as Partial<JobRecord> | null;
  return (
    Array.isArray(record?.reads) &&
    record.reads.every(isDigest) &&
    Array.isArray(record.outputs) &&
    record.outputs.every((blob: Partial<Blob> | null) => isDigest(blob?.digest)) &&
    typeof record.variables === 'object' &&
    record.variables !== null &&
    [record.stdout, record.stderr, record.salt].every((text) => typeof text === 'string')
  );
}

function isFacts(value: unknown): value is Facts {
  const isPair = (pair: unknown): boolean =>
    Array.isArray(pair) && pair.length === 2 && pair.every((x) => typeof x === 'string');
  return Array.isArray(value) && value.every(isPair);
}

/** The first thing that is no longer as recorded. Without a path, the list itself is lost. */
export interface Change {
  path?: string;
  was?: Fact;
  now?: Fact;
}

/** Walks lists of facts against the disk. Cache hits, no-ops, reasons and the watch list all come from here. */
export class Validator {
  readonly lists = new Map<Digest, Facts>();
  readonly #verdicts = new Map<Digest, { revision: number; change: Change | undefined }>();
  readonly #files: Files;
  readonly #load: (digest: Digest) => Uint8Array | undefined;

  constructor(files: Files, load: (digest: Digest) => Uint8Array | undefined) {
    this.#files = files;
    this.#load = load;
  }

  /** A list that never holds, for work that saw `path` while it was changing. */
  never(path: string): Digest {
    return this.note([[path, 'changing']]);
  }

  /** Gives the digest of a list, by which records refer to it. */
  note(facts: Facts): Digest {
    const digest = digestOfJson(facts);
    if (!this.lists.has(digest)) this.lists.set(digest, facts);
    return digest;
  }

  facts(list: Digest): Facts | undefined {
    if (!this.lists.has(list)) {
      const bytes = this.#load(list);
      const parsed = bytes && parseJson(bytes);
      if (isFacts(parsed)) this.lists.set(list, parsed);
    }
    return this.lists.get(list);
  }

  paths(reads: readonly Digest[]): string[] {
    return reads.flatMap((list) => this.facts(list)?.map(([path]) => path) ?? []);
  }

  firstChange(reads: readonly Digest[]): Change | undefined {
    for (const list of reads) {
      const change = this.#verdict(list);
      if (change) return change;
    }
    return undefined;
  }

  /** The first path that may have changed under a process that began at `start`. */
  firstUnsteady(reads: readonly Digest[], start: number): string | undefined {
    return this.firstChange(reads)?.path ?? this.paths(reads).find((path) => !this.#files.heldSince(path, start));
  }

  keepOnly(lists: ReadonlySet<Digest>): void {
    for (const list of this.lists.keys()) if (!lists.has(list)) this.lists.delete(list);
    this.#verdicts.clear();
  }

  #verdict(list: Digest): Change | undefined {
    const { revision } = this.#files;
    const known = this.#verdicts.get(list);
    if (known?.revision === revision) return known.change;
    const facts = this.facts(list);
    if (!facts) return {};
    const [path, was] = facts.find(([path, fact]) => this.#files.fact(path) !== fact) ?? [];
    const change = path === undefined ? undefined : { path, was, now: this.#files.fact(path) };
    this.#verdicts.set(list, { revision, change });
    return change;
  }
}
