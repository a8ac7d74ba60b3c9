// Each tool that is compared has its own copy of a project, and its own cache.
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { measure } from './measure.js';

/** @typedef {import('./sources.js').Files} Files */

export const OFFLOAD = [process.execPath, fileURLToPath(new URL('../bin/offload.js', import.meta.url))];
export const CORES = availableParallelism();

const scratch = mkdtempSync(join(tmpdir(), 'offload-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export class Checkout {
  root = mkdtempSync(join(scratch, 'checkout-'));
  cache = `${this.root}.cache`;

  /** @param {Files | string} project Its files, or a folder to copy. */
  constructor(project) {
    if (typeof project !== 'string') this.write(project);
    else
      cpSync(project, this.root, {
        recursive: true,
        filter: (path) => path !== join(project, 'build') && !path.endsWith('/.git'),
      });
  }

  /** @param {Files} files */
  write(files) {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.root, path)), { recursive: true });
      writeFileSync(join(this.root, path), text);
    }
  }

  /**
   * @param {string[]} args
   * @param {Record<string, string>} env
   */
  offload(args, env = {}) {
    return measure([...OFFLOAD, ...args], this.root, { OFFLOAD_CACHE_DIR: this.cache, ...env });
  }

  remove() {
    for (const path of [this.root, this.cache]) rmSync(path, { recursive: true, force: true });
  }
}
