import { realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { messageOf, under, type Workspace } from '@offload/core';
import { type FSWatcher, watch } from 'chokidar';

/** An editor's save is a few events within a moment. A branch switch is many, with gaps. */
const QUIET_MS = { save: 8, burst: 150 };
const BURST = 4;
const FOLLOW_MS = 250;

/**
 * Watches every path that the build has looked at. An event only says where to look again: a change is a fact that
 * differs from the one that the build saw, so neither a `touch` nor our own output is one.
 */
export class Tracker {
  /** Called for each file that changes. */
  onEdit: ((path: string) => void) | undefined;
  /** Paths that a running build is writing. They are looked at when it has ended. */
  busy: ReadonlySet<string> = new Set();
  readonly #workspace: Workspace;
  readonly #changed = new Set<string>();
  /** For each real path, how the build spells it. */
  #files = new Map<string, string[]>();
  #listings = new Map<string, string[]>();
  /** The folders on the way to the project's files. Any of those may move with them. */
  #folders = new Set<string>();
  #watcher: FSWatcher | undefined;
  #watching: Promise<void> = Promise.resolve();
  /** A folder that comes or goes may leave its watcher on a dead inode. */
  #replaced = false;
  #lastChange = 0;
  #wake = (): void => {};

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
    workspace.signal?.addEventListener('abort', () => this.#wake());
  }

  /** Takes up the paths that the build has seen since. Then it looks for what changed meanwhile. */
  sync(): Promise<void> {
    this.#watching = this.#watching.then(async () => {
      const { files, stateDir } = this.#workspace;
      const paths = files.examined().filter((path) => !path.startsWith(`${stateDir}/`));
      if (this.#index(paths) || !this.#watcher) await this.#restart();
      for (const path of paths) this.#check(path);
    });
    return this.#watching;
  }

  /** Keeps up with the paths that a running build finds, in at most a tenth of its time. Gives the way to stop. */
  follow(): () => void {
    const { files } = this.#workspace;
    let known = this.#watcher ? files.count : 0;
    let timer: NodeJS.Timeout | undefined;
    const catchUp = async (): Promise<void> => {
      const start = performance.now();
      if (files.count > known) {
        known = files.count;
        await this.sync();
      }
      timer &&= setTimeout(catchUp, Math.max(FOLLOW_MS, 10 * (performance.now() - start)));
    };
    timer = setTimeout(catchUp, FOLLOW_MS);
    return () => {
      clearTimeout(timer);
      timer = undefined;
    };
  }

  add(path: string): void {
    this.#changed.add(path);
    this.#lastChange = performance.now();
    this.#wake();
    if (!path.endsWith('/')) this.onEdit?.(path);
  }

  /** Waits for changes, and for a pause in them. The build then sees those paths anew. */
  async next(): Promise<string[]> {
    const { files, signal } = this.#workspace;
    while (this.#changed.size === 0 && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    const wait = (): number =>
      this.#lastChange + (this.#changed.size > BURST ? QUIET_MS.burst : QUIET_MS.save) - performance.now();
    while (wait() > 0 && !signal?.aborted) await new Promise((resolve) => setTimeout(resolve, wait()));
    const changed = [...this.#changed];
    this.#changed.clear();
    // A folder's arrival or a burst may bring files that no watcher has seen yet.
    if (changed.length > BURST || changed.some((path) => !path.endsWith('/') && !files.isFile(path))) files.refresh();
    for (const path of changed) {
      files.forget(path);
      // Which keeps it among the watched ones.
      files.fact(path);
    }
    return changed;
  }

  async close(): Promise<void> {
    await this.#watching;
    await this.#watcher?.close();
  }

  #check(path: string): void {
    if (!this.busy.has(path) && this.#workspace.files.hasChanged(path)) this.add(path);
  }

  #noticed(real: string): void {
    const below = this.#folders.has(real) ? [...this.#files.values()].flat() : [];
    for (const path of [...(this.#files.get(real) ?? []), ...(this.#listings.get(dirname(real)) ?? []), ...below]) {
      this.#check(path);
    }
  }

  /** True if there is anything new to watch. */
  #index(paths: readonly string[]): boolean {
    const { root } = this.#workspace;
    const reals = new Map<string, string>();
    // A folder that is missing is seen to arrive from the nearest one that is there.
    const real = (folder: string): string => {
      if (!reals.has(folder))
        reals.set(folder, realFolder(under(root, folder)) ?? join(real(dirname(folder)), basename(folder)));
      return reals.get(folder) ?? folder;
    };
    const [files, listings, folders] = [new Map<string, string[]>(), new Map<string, string[]>(), new Set<string>()];
    for (const path of paths) {
      const [index, key] = path.endsWith('/')
        ? [listings, real(path)]
        : [files, join(real(dirname(path)), basename(path))];
      index.set(key, [...(index.get(key) ?? []), path]);
      if (path.startsWith('/')) continue;
      for (let folder = dirname(`${path}.`); !/^\.\.?$/.test(basename(folder)); folder = dirname(folder)) {
        folders.add(join(real(dirname(folder)), basename(folder)));
      }
    }
    const grew =
      [...files.keys()].some((key) => !this.#files.has(key)) ||
      [...listings.keys()].some((key) => !this.#listings.has(key));
    const moved = [...folders].some((folder) => !this.#folders.has(folder)) || this.#replaced;
    [this.#files, this.#listings, this.#folders] = [files, listings, folders];
    return grew || moved;
  }

  async #restart(): Promise<void> {
    const parents = new Set([...[...this.#files.keys(), ...this.#folders].map(dirname), ...this.#listings.keys()]);
    await this.#watcher?.close();
    this.#replaced = false;
    const watcher = watch(
      [...parents].filter((folder) => realFolder(folder) !== undefined),
      {
        depth: 0,
        ignoreInitial: true,
        ignorePermissionErrors: true,
        ignored: (path) => !parents.has(path) && !this.#files.has(path),
      },
    );
    this.#watcher = watcher;
    const noticed = (path: string): void => {
      this.#replaced ||= parents.has(path);
      this.#noticed(path);
    };
    // Chokidar's own events are throttled, so they come late, and a quick second save has none. Polling has only those.
    watcher.on('raw', (_, name, details) => {
      const { watchedPath } = details as { watchedPath?: string };
      if (watchedPath && name) noticed(parents.has(watchedPath) ? join(watchedPath, name) : watchedPath);
    });
    watcher.on('all', (_, path) => noticed(path));
    watcher.once('error', (error) =>
      this.#workspace.emit({ type: 'notice', message: `some changes may go unseen: ${messageOf(error)}` }),
    );
    watcher.on('error', () => {});
    await new Promise<void>((resolve) => watcher.once('ready', () => resolve()));
  }
}

function realFolder(path: string): string | undefined {
  try {
    return realpathSync.native(`${path}/`);
  } catch {
    return undefined;
  }
}
