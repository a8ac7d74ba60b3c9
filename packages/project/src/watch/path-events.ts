import { lstatSync, type Stats, watch } from 'node:fs';
import { join } from 'node:path';

const POLL_MS = 100;
/** Half of the kernel's usual queue, which overflows without a word to Node. */
const FLOOD = 8192;

export interface PathListener {
  /** Something happened to this path. */
  touched(path: string): void;
  /** Events may have been missed, so it is time to call `cover` and to look at everything. */
  lostTrack(): void;
  /** The system refused a watch, and the path is polled instead. */
  refused(error: NodeJS.ErrnoException): void;
}

/**
 * The system's events for a set of real paths. A watch clings to an inode, and a new folder often gets the number of
 * the one that it replaces. So only a folder's events say when the watches below it must be made anew.
 */
export class PathEvents {
  readonly #listener: PathListener;
  readonly #alwaysPoll: boolean;
  readonly #watches = new Map<string, { close(): void }>();
  /** For each polled path, how it last looked. */
  readonly #polled = new Map<string, string>();
  #folders: ReadonlySet<string> = new Set();
  #files: ReadonlySet<string> = new Set();
  #poller: NodeJS.Timeout | undefined;
  #events = 0;

  constructor(listener: PathListener, alwaysPoll: boolean) {
    this.#listener = listener;
    this.#alwaysPoll = alwaysPoll;
  }

  /**
   * Watches these paths and no others, as far as they exist. `folders` must hold every folder above any of them.
   * A file has its own watch for writes through a hard link or a mount. True if a watch was added.
   */
  cover(folders: ReadonlySet<string>, files: ReadonlySet<string>): boolean {
    this.#drop((path) => !folders.has(path) && !files.has(path));
    [this.#folders, this.#files] = [folders, files];
    // From the top down, so that nothing is replaced unseen once it is watched.
    const added = [...[...folders].sort(), ...files].filter((path) => !this.#watches.has(path) && this.#add(path));
    return added.length > 0;
  }

  close(): void {
    this.cover(new Set(), new Set());
    clearTimeout(this.#poller);
  }

  #add(path: string): boolean {
    const stats = look(path);
    if (!stats?.isFile() && !stats?.isDirectory()) return false;
    try {
      this.#watches.set(path, this.#alwaysPoll ? this.#poll(path, stats) : this.#subscribe(path, stats));
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === 'ENOENT' || code === 'ENOTDIR') return false;
      // A folder that may be entered but not listed is usual above a home folder.
      if (code !== 'EACCES') this.#listener.refused(error as NodeJS.ErrnoException);
      this.#watches.set(path, this.#poll(path, stats));
    }
    return true;
  }

  #subscribe(path: string, stats: Stats): { close(): void } {
    const isFolder = stats.isDirectory();
    return watch(path, (kind, name) => {
      const touched = isFolder && name ? join(path, name) : path;
      if (kind === 'rename') this.#renew(touched);
      this.#listener.touched(touched);
      if (++this.#events % FLOOD === 0) this.#renew('/');
    }).on('error', () => this.#renew('/'));
  }

  /** Something else may now stand at this path. */
  #renew(path: string): void {
    if (this.#folders.has(path)) {
      const inside = join(path, '/');
      this.#drop((other) => other === path || other.startsWith(inside));
      this.#listener.lostTrack();
    } else if (this.#files.has(path)) {
      this.#remove(path);
      this.#add(path);
    }
  }

  #poll(path: string, stats: Stats): { close(): void } {
    this.#polled.set(path, signature(stats));
    this.#poller ??= setTimeout(() => this.#pollAll(), POLL_MS);
    return { close: () => this.#polled.delete(path) };
  }

  /** Takes at most a tenth of the time. */
  #pollAll(): void {
    const start = performance.now();
    for (const [path, before] of [...this.#polled]) {
      const stats = look(path);
      if (!this.#polled.has(path) || (stats && signature(stats) === before)) continue;
      this.#renew(path);
      this.#listener.touched(path);
    }
    const pause = Math.max(POLL_MS, 10 * (performance.now() - start));
    this.#poller = this.#polled.size > 0 ? setTimeout(() => this.#pollAll(), pause) : undefined;
  }

  #drop(matches: (path: string) => boolean): void {
    for (const path of this.#watches.keys()) if (matches(path)) this.#remove(path);
  }

  #remove(path: string): void {
    this.#watches.get(path)?.close();
    this.#watches.delete(path);
  }
}

function look(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined; // A file is in the way, or a folder is closed.
  }
}

function signature({ ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
}
