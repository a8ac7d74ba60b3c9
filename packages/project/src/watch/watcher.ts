import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Checkout, type Request, under } from '@offload/core';
import { PathEvents } from './path-events.ts';
import { linkTarget, RealPaths } from './real-paths.ts';

/** An editor's save is a few events within a moment. A branch switch is many, with gaps. */
const QUIET_MS = { save: 8, burst: 150 };
const BURST = 4;
const FOLLOW_MS = 250;
/** The setting that lifts each of the system's limits. */
const LIMITS: Record<string, string> = {
  ENOSPC: 'fs.inotify.max_user_watches',
  EMFILE: 'fs.inotify.max_user_instances',
};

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
  readonly #events: PathEvents;
  #syncing: NodeJS.Timeout | undefined;
  /** How many paths the build had looked at by the last sync. */
  #known = 0;
  #warned = false;
  #lastChange = 0;
  #wake = (): void => {};

  constructor(checkout: Checkout, request: Request) {
    this.#request = request;
    this.#checkout = checkout;
    // The variable has the name that other watchers know it by.
    const alwaysPoll = !/^(?:0|false|)$/i.test(request.env.CHOKIDAR_USEPOLLING ?? '');
    this.#events = new PathEvents(
      {
        touched: (path) => this.#noticed(path),
        lostTrack: () => this.#syncSoon(),
        refused: (error) => this.#warn(error),
      },
      alwaysPoll,
    );
    request.signal?.addEventListener('abort', () => this.#wake());
  }

  /** Takes up the paths that the build has seen since. Then it looks for what changed meanwhile. */
  sync(): void {
    const { files } = this.#checkout;
    const paths = files.examined().filter((path) => !this.#checkout.isInternal(path));
    this.#known = files.count;
    // A link may have moved before its folder was watched.
    do this.#index(paths);
    while (this.#events.cover(this.#folders(), new Set(this.#files.keys())));
    for (const path of paths) this.#check(path);
  }

  /** Keeps up with the paths that a running build finds, in at most a tenth of its time. Gives the way to stop. */
  follow(): () => void {
    const catchUp = (): void => {
      const start = performance.now();
      if (this.#checkout.files.count !== this.#known) this.sync();
      timer = setTimeout(catchUp, Math.max(FOLLOW_MS, 10 * (performance.now() - start)));
    };
    let timer = setTimeout(catchUp, FOLLOW_MS);
    return () => clearTimeout(timer);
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

  close(): void {
    clearTimeout(this.#syncing);
    this.#events.close();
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
    if (this.#waypoints.has(real) || (paths && linkTarget(real))) this.#syncSoon();
  }

  #syncSoon(): void {
    this.#syncing ??= setTimeout(() => {
      this.#syncing = undefined;
      this.sync();
    }, QUIET_MS.save / 2);
  }

  #warn({ code = '', message }: NodeJS.ErrnoException): void {
    if (this.#warned) return;
    this.#warned = true;
    const fix = LIMITS[code] ? ` Raise ${LIMITS[code]} with sysctl.` : '';
    this.#request.emit({ type: 'notice', message: `the watch polls for changes, which is slower: ${message}.${fix}` });
  }

  #index(paths: readonly string[]): void {
    const realPaths = new RealPaths(this.#checkout.root);
    const [files, listings] = [new Map<string, string[]>(), new Map<string, string[]>()];
    for (const path of paths) {
      const [index, key] = path.endsWith('/') ? [listings, realPaths.folder(path)] : [files, realPaths.real(path)];
      index.set(key, [...(index.get(key) ?? []), path]);
    }
    [this.#files, this.#listings, this.#waypoints] = [files, listings, realPaths.waypoints];
  }

  /** All the way up, since any folder can be moved or removed, and is seen to come back only from the one above. */
  #folders(): Set<string> {
    const folders = new Set<string>();
    for (const start of [...[...this.#files.keys(), ...this.#waypoints].map(dirname), ...this.#listings.keys()])
      for (let folder = start; !folders.has(folder); folder = dirname(folder)) folders.add(folder);
    return folders;
  }
}
