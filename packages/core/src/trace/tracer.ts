/// <reference path="../raw.d.ts" />
// Builds the tracer on first use, with a C compiler that the user already has.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { writeAtomically } from '../disk/atomic.ts';
import { digestOf, shortName } from '../disk/digest.ts';
import { makeScratch } from '../disk/scratch.ts';
import type { Environment } from '../model/request.ts';
import { compileC, isExecutable } from './compile-c.ts';
import source from './tracer.c?raw';

const SEAL_BYTES = 16;
const OS_RELEASE = '/etc/os-release';

export class Tracer {
  /** Why jobs run without it, once that is known. */
  refusal: string | undefined;
  readonly #env: Environment;
  readonly #cacheFolder: () => string | undefined;
  readonly #warn: (message: string) => void;
  #path: string | undefined;
  #spareFolder: string | undefined;

  constructor(env: Environment, cacheFolder: () => string | undefined, warn: (message: string) => void) {
    this.#env = env;
    this.#cacheFolder = cacheFolder;
    this.#warn = warn;
  }

  /** Nothing if there can be no tracer here. */
  path(): string | undefined {
    // Another build may have cleared the cache.
    if (this.refusal === undefined && !(this.#path && existsSync(this.#path))) this.#path = this.#find();
    return this.refusal === undefined ? this.#path : undefined;
  }

  refuse(reason: string): undefined {
    if (this.refusal === undefined) this.#warn(`jobs run uncached, since we can't see what they read: ${reason}`);
    this.refusal ??= reason;
  }

  close(): void {
    if (this.#spareFolder) rmSync(this.#spareFolder, { recursive: true, force: true });
  }

  #find(): string | undefined {
    const folder = this.#cacheFolder();
    // Containers of several distributions may share a cache.
    const system = [process.arch, existsSync(OS_RELEASE) && readFileSync(OS_RELEASE, 'utf8')];
    const kept = folder && `${folder}/tracers/${shortName([source, system])}`;
    if (kept && isSound(kept)) return kept;

    this.#spareFolder ??= makeScratch();
    const built = `${this.#spareFolder}/tracer`;
    const complaint = compileC('the tracer', source, ['-o', built], this.#env);
    if (complaint) return this.refuse(complaint);
    const program = readFileSync(built);
    try {
      if (kept) writeAtomically(kept, Buffer.concat([program, Buffer.from(sealOf(program))]), 0o777);
    } catch {
      // The store warns of a cache that can't be written.
    }
    if (kept && isSound(kept)) return kept;
    return isExecutable(built) ? built : this.refuse('no program may run from the cache or the temporary folder');
  }
}

function sealOf(program: Uint8Array): string {
  return digestOf(program).slice(0, SEAL_BYTES);
}

/** A kept tracer ends with the start of its digest. */
function isSound(path: string): boolean {
  if (!isExecutable(path)) return false;
  const bytes = readFileSync(path);
  return bytes.subarray(-SEAL_BYTES).toString() === sealOf(bytes.subarray(0, -SEAL_BYTES));
}
