import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Checkout, messageOf, type Request, under } from '@offload/core';
import { type FSWatcher, watch } from 'chokidar';
import { linkTarget, RealPaths } from './real-paths.ts';

/** An editor's save is a few events within a moment. A branch switch is many, with gaps. */
const QUIET_MS = { save: 8, burst: 150 };
const BURST = 4;
const FOLLOW_MS = 250;

/**
 * Watches every path that the build has looked at. An event only says where to look again: a change is a fact that
 * differs from the one that the build saw, so neither a `touch` nor our own output is one.
 */
export class Watcher {
  /** Called for each file that changes. */
  onEdit: ((path: string) => void) | undefined;
  /** What builds write. Replacing one starts no build, or two watches in one folder would never stop. */
  outputs: ReadonlySet<string> = new Set();
  /** A build is writing the outputs. They are looked at when it has ended. */
  busy = false;
  readonly #checkout: Checkout;
  readonly #request: Request;
  readonly #changed = new Set<string>();
  readonly #replacedOutputs = new Set<string>();
  /** For each real path, how the build spells it. */
  #files = new Map<string, string[]>();
  #listings = new Map<string, string[]>();
  #waypoints = new Set<string>();
  #watcher: FSWatcher | undefined;
  #watching: Promise<void> = Promise.resolve();
  /** A folder that comes or goes may leave its watcher on a dead inode. */
  #rerouted = false;
  #rerouting: NodeJS.Timeout | undefined;
  #closed = false;
  #lastChange = 0;
  #wake = (): void => {};

  constructor(checkout: Checkout, request: Request) {
    this.#request = request;
    this.#checkout = checkout;
    request.signal?.addEventListener('abort', () => this.#wake());
  }

  /** Takes up the paths that the build has seen since. Then it looks for what changed meanwhile. */
  sync(): Promise<void> {
    this.#watching = this.#watching.then(async () => {
      if (this.#closed) return;
      const { files, stateDir } = this.#checkout;
      const paths = files.examined().filter((path) => !path.startsWith(`${stateDir}/`));
      while (this.#index(paths) || this.#rerouted || !this.#watcher) await this.#restart();
      for (const path of paths) this.#check(path);
    });
    return this.#watching;
  }

  /** Keeps up with the paths that a running build finds, in at most a tenth of its time. Gives the way to stop. */
  follow(): () => void {
    const { files } = this.#checkout;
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
    const { files } = this.#checkout;
    const { signal } = this.#request;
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
    for (const path of [...changed, ...this.#replacedOutputs]) {
      files.forget(path);
      // Which keeps it among the watched ones.
      files.fact(path);
    }
    this.#replacedOutputs.clear();
    return changed;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#rerouting);
    await this.#watching;
    await this.#watcher?.close();
  }

  #check(path: string): void {
    const { files, root } = this.#checkout;
    const isOutput = this.outputs.has(path);
    if ((isOutput && this.busy) || !files.hasChanged(path)) return;
    if (isOutput && existsSync(under(root, path))) this.#replacedOutputs.add(path);
    else this.add(path);
  }

  #noticed(real: string): void {
    const paths = this.#files.get(real);
    for (const path of [...(paths ?? []), ...(this.#listings.get(dirname(real)) ?? [])]) this.#check(path);
    if (!this.#waypoints.has(real) && !(paths && linkTarget(real))) return;
    this.#rerouted = true;
    this.#rerouting ??= setTimeout(() => {
      this.#rerouting = undefined;
      void this.sync();
    }, QUIET_MS.save / 2);
  }

  /** True if there is anything new to watch. */
  #index(paths: readonly string[]): boolean {
    const realPaths = new RealPaths(this.#checkout.root);
    const [files, listings] = [new Map<string, string[]>(), new Map<string, string[]>()];
    for (const path of paths) {
      const [index, key] = path.endsWith('/') ? [listings, realPaths.folder(path)] : [files, realPaths.real(path)];
      index.set(key, [...(index.get(key) ?? []), path]);
    }
    const grew =
      [...files.keys()].some((key) => !this.#files.has(key)) ||
      [...listings.keys()].some((key) => !this.#listings.has(key)) ||
      [...realPaths.waypoints].some((key) => !this.#waypoints.has(key));
    [this.#files, this.#listings, this.#waypoints] = [files, listings, realPaths.waypoints];
    return grew;
  }

  /** A folder that is missing is seen to arrive from the nearest one that is there. */
  async #restart(): Promise<void> {
    const parents = new Set([...[...this.#files.keys(), ...this.#waypoints].map(dirname), ...this.#listings.keys()]);
    const present = (): string[] => [...parents].filter((folder) => existsSync(`${folder}/`));
    await this.#watcher?.close();
    this.#rerouted = false;
    const watched = present();
    const watcher = watch(watched, {
      depth: 0,
      ignoreInitial: true,
      followSymlinks: false,
      ignorePermissionErrors: true,
      ignored: (path) => !parents.has(path) && !this.#files.has(path) && !this.#waypoints.has(path),
    });
    this.#watcher = watcher;
    // Chokidar's own events are throttled, so they come late, and a quick second save has none. Polling has only those.
    watcher.on('raw', (_, name, details) => {
      const { watchedPath } = details as { watchedPath?: string };
      if (watchedPath && name) this.#noticed(parents.has(watchedPath) ? join(watchedPath, name) : watchedPath);
    });
    watcher.on('all', (_, path) => this.#noticed(path));
    watcher.once('error', (error) =>
      this.#request.emit({ type: 'notice', message: `some changes may go unseen: ${messageOf(error)}` }),
    );
    watcher.on('error', () => {});
    await new Promise<void>((resolve) => watcher.once('ready', () => resolve()));
    this.#rerouted ||= present().join() !== watched.join();
  }
}
