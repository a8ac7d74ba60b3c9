import { lstatSync, readlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { under } from '@offload/core';

/** The kernel's own limit. */
const MOST_LINKS = 40;

/** Follows paths as the kernel does, also where they lead nowhere yet, and keeps what lay on the way. */
export class RealPaths {
  /** The folders and links that were passed, by their real paths. A change to one can move all that lies beyond. */
  readonly waypoints = new Set<string>();
  readonly #root: string;
  readonly #folders: Map<string, string>;

  /** Relative paths start at `root`, which is real. */
  constructor(root: string) {
    this.#root = root;
    this.#folders = new Map([root, '/'].map((path) => [path, path]));
  }

  /** Where a path really leads. */
  real(path: string, links = 0): string {
    const whole = under(this.#root, path);
    const folder = this.folder(dirname(whole), links);
    const entry = join(folder, basename(whole));
    const target = linkTarget(entry);
    if (target === undefined || links >= MOST_LINKS) return entry;
    this.waypoints.add(entry);
    return this.real(under(folder, target), links + 1);
  }

  folder(path: string, links = 0): string {
    const known = this.#folders.get(path);
    if (known !== undefined) return known;
    const real = this.real(path, links);
    this.#folders.set(path, real);
    if (!`${this.#root}/`.startsWith(join(real, '/'))) this.waypoints.add(real);
    return real;
  }
}

export function linkTarget(path: string): string | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;
  } catch {
    return undefined; // A file is in the way, or the link has just gone.
  }
}
