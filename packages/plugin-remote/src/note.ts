import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { shortName } from '@offload/core';

/** How long a server that was given up is left alone by a watch, or by launchers. */
export const PAUSE_MS = 600_000;

/** Word of a bad server, from one launcher to the next, so that a build waits for it and warns of it only once. */
export class Note {
  readonly #folder: string;
  readonly #path: string;

  constructor(folder: string, url: string) {
    this.#folder = folder;
    this.#path = `${folder}/server-${shortName(url)}`;
  }

  read(): 'silent' | 'failing' | undefined {
    try {
      if (Math.abs(Date.now() - statSync(this.#path).mtimeMs) > PAUSE_MS) return undefined;
      return readFileSync(this.#path, 'utf8') === 'silent' ? 'silent' : 'failing';
    } catch {
      return undefined;
    }
  }

  write(state: 'silent' | 'failing'): void {
    try {
      mkdirSync(this.#folder, { recursive: true });
      writeFileSync(this.#path, state);
    } catch {
      // The next launcher finds out for itself.
    }
  }
}
