import type { Digest } from '../disk/digest.ts';
import type { EngineEvent } from '../model/events.ts';
import { keepWithin } from '../store/eviction.ts';
import { Files } from '../disk/files.ts';
import { type Jobserver, joinJobserver } from '../run/jobserver.ts';
import { sharedTokens } from '../run/lock.ts';
import { coreCount, freeMemory } from '../run/resources.ts';
import { Memos, NotingReader } from '../disk/memos.ts';
import { messageOf } from '../model/problem.ts';
import { runProcess } from '../run/process.ts';
import type { Outcome } from '../model/reader.ts';
import { type Blob, type JobRecord, Validator } from '../disk/record.ts';
import type { Executor, RemoteCache } from '../remote/services.ts';
import { RemoteStore } from '../remote/remote-store.ts';
import { Slots } from '../run/slots.ts';
import { type CommandRecord, loadState, removeHistory, saveState } from '../store/state.ts';
import { Store } from '../store/store.ts';
import { Workers } from '../remote/workers.ts';

export interface WorkspaceOptions {
  /** The folder that jobs run in, and that relative paths start from. */
  root: string;
  /** Changes whenever the code that plans does, since plans are cached. */
  version: string;
  /** Without one, nothing is restored or stored. */
  cache?: { dir: string; limit: number };
  /** How many processes may run at once. By default, one for each core. */
  jobs?: number;
  makeflags?: string;
  /** Where there is no jobserver, share the cores with other processes that name the same pool. */
  pool?: string;
  signal?: AbortSignal;
  emit(event: EngineEvent): void;
}

/** What lives as long as a build, or a watch: the view of the disk, the store, the slots and the build state. */
export class Workspace {
  readonly root: string;
  readonly version: string;
  readonly jobs: number;
  readonly signal: AbortSignal | undefined;
  readonly emit: (event: EngineEvent) => void;
  readonly store: Store | undefined;
  readonly files: Files;
  readonly validator: Validator;
  readonly slots: Slots;
  readonly memos = new Memos(this);
  remoteStore: RemoteStore | undefined;
  workers: Workers | undefined;
  #remoteCache: RemoteCache | undefined;
  /** The finished commands, by their first output. */
  commands = new Map<string, CommandRecord>();
  commandsChanged = false;
  /** Where the build state, the aids and the jobs' history lie. */
  stateDir: string | undefined;
  /** The commands that are being worked on, each with a promise of its end. In a watch they may outlast their build. */
  readonly openCommands = new Map<string, Promise<unknown>>();
  /** Paths that changed while a job read them. */
  readonly unsteady = new Set<string>();
  readonly #running = new Map<AbortController, () => string[]>();
  readonly #cacheLimit: number;
  readonly #jobserver: Jobserver | undefined;
  readonly #storedLists = new Set<Digest>();

  constructor(options: WorkspaceOptions) {
    this.root = options.root;
    this.version = options.version;
    this.signal = options.signal;
    this.emit = options.emit;
    this.store = options.cache && new Store(options.cache.dir, (message) => this.emit({ type: 'notice', message }));
    this.#cacheLimit = options.cache?.limit ?? 0;
    this.files = new Files(this.root, this.store);
    this.validator = new Validator(this.files, (digest) => this.store?.readBlob(digest));
    this.#jobserver = joinJobserver(options.makeflags);
    this.jobs = options.jobs ?? coreCount();
    const tokens = this.#jobserver ?? (options.pool ? sharedTokens(options.pool, this.jobs) : undefined);
    this.slots = new Slots({ count: this.jobs, freeMemory, tokens });
  }

  reader(): NotingReader {
    return new NotingReader(this);
  }

  /** Runs a probe or a planning tool. These are short and others wait for them, so they go first. */
  query(
    argv: readonly string[],
    { env, cwd = this.root }: { env: Record<string, string>; cwd?: string },
  ): Promise<Outcome> {
    const { signal } = this;
    const request = { priority: Number.POSITIVE_INFINITY, memory: 0, signal };
    return this.slots.use(request, () => runProcess({ argv, cwd, env, signal }));
  }

  /** Runs a job that `cancelJobs` can end. `reads` gives the paths that it is known to read. */
  async cancellable<T>(reads: () => string[], work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    this.#running.set(controller, reads);
    try {
      return await work(controller.signal);
    } finally {
      this.#running.delete(controller);
    }
  }

  /** Kills the jobs that read a path, or else all. */
  cancelJobs(path?: string): void {
    for (const [controller, reads] of this.#running) {
      if (path === undefined || reads().includes(path)) controller.abort();
    }
  }

  /** The newest record in the store that fits, and holds. */
  recall(key: Digest, fits: (record: JobRecord) => boolean = () => true): JobRecord | undefined {
    const hit = this.store?.records(key).find((record) => fits(record) && !this.validator.firstChange(record.reads));
    if (hit) this.store?.touch(key, hit);
    return hit;
  }

  /** The same from the remote cache. */
  async recallRemotely(key: Digest, fits: (record: JobRecord) => boolean = () => true): Promise<JobRecord | undefined> {
    const hit = await this.remoteStore?.recall(key, fits);
    if (hit) this.keep(key, hit);
    return hit;
  }

  /** Copies a blob out of the store, or else out of the remote cache. */
  async restore(blob: Blob, path: string): Promise<boolean> {
    const copy = (): boolean => this.store?.restoreBlob(blob, path) === true;
    return copy() || ((await this.remoteStore?.fetch(blob.digest)) === true && copy());
  }

  /** Stores a record, after the lists that it refers to. Its outputs must be in the store already. */
  keep(key: Digest, record: JobRecord): void {
    if (!this.store) return;
    for (const list of record.reads) {
      if (!this.#storedLists.has(list)) this.store.addBytes(list, JSON.stringify(this.validator.facts(list)));
      this.#storedLists.add(list);
    }
    this.store.addRecord(key, record);
  }

  attach(cache: RemoteCache | undefined, executor: Executor | undefined): void {
    this.#remoteCache = cache;
    this.remoteStore = cache && this.store && new RemoteStore(cache, this.store, this.validator);
    this.workers = executor && new Workers(executor);
  }

  /** Waits for the uploads, and lets go of the other machines. */
  async detach(): Promise<void> {
    await this.remoteStore?.flush();
    this.workers?.close();
    this.#remoteCache?.close();
    this.remoteStore = this.workers = this.#remoteCache = undefined;
  }

  openState(folder: string): void {
    const state = loadState(folder);
    this.stateDir = folder;
    for (const [path, stamp] of state.stamps) this.files.stamps.set(path, stamp);
    for (const [digest, facts] of state.lists) this.validator.lists.set(digest, facts);
    this.memos.saved = new Map(state.memos);
    this.commands = new Map(state.commands);
    this.files.stampsChanged = false;
    this.memos.changed = false;
  }

  forgetCommand(name: string): void {
    if (this.stateDir) removeHistory(this.stateDir, name);
    this.commands.delete(name);
    this.commandsChanged = true;
  }

  /** Writes the state if it has changed, with only the lists and stamps that something still refers to. */
  saveState(): void {
    const { files, memos, validator, stateDir } = this;
    if (!stateDir || !(this.commandsChanged || memos.changed || files.stampsChanged)) return;
    const reads = this.#liveLists();
    const paths = new Set(validator.paths(reads));
    try {
      saveState(stateDir, {
        stamps: [...files.stamps].filter(([path]) => paths.has(path) || files.hasSeen(path)),
        lists: reads.map((list) => [list, validator.facts(list) ?? [[list, 'lost']]]),
        memos: [...memos.used],
        commands: [...this.commands],
      });
    } catch (error) {
      this.emit({
        type: 'notice',
        message: `can't save the build state, so the next build checks every job: ${messageOf(error)}`,
      });
    }
    this.commandsChanged = memos.changed = files.stampsChanged = false;
  }

  /** Between the builds of a watch: lets go of all that only earlier ones needed, apart from `reads`. */
  compact(reads: readonly Digest[]): void {
    this.validator.keepOnly(new Set([...reads, ...this.#liveLists()]));
    // Another build may have replaced an aid, and those aren't watched.
    for (const path of this.files.examined()) if (path.startsWith(`${this.stateDir}/`)) this.files.forget(path);
    this.#tidyStore();
  }

  #liveLists(): Digest[] {
    return [...new Set([...this.commands.values(), ...this.memos.used.values()].flatMap((record) => record.reads))];
  }

  /** Keeps the store within its limit. */
  #tidyStore(): void {
    this.#storedLists.clear();
    try {
      if (this.store?.flushLedger()) keepWithin(this.store.folder, this.#cacheLimit);
    } catch {
      // The store has already warned if it can't be written, and it may have been cleared meanwhile.
    }
  }

  async close(): Promise<void> {
    await this.detach();
    this.#tidyStore();
    this.#jobserver?.close();
  }
}
