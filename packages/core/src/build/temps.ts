import { copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { digestOf } from '../disk/digest.ts';
import type { Blob } from '../disk/record.ts';

export interface Temp {
  blob: Blob;
  /** The digest of the files that it names without holding. */
  indirect: string;
  /** Brings the file into the folder. Absent once it is there. */
  fetch?: (() => void | Promise<void>) | undefined;
  fetching?: Promise<void>;
}

/** The intermediates of one command. A temp is known by its digest, and becomes a file only when a process needs it. */
export class Temps {
  readonly folder: string;
  readonly #temps = new Map<string, Temp>();
  #made = false;

  constructor(folder: string) {
    this.folder = folder;
  }

  has(name: string): boolean {
    return this.#temps.has(name);
  }

  get(name: string): Temp {
    const temp = this.#temps.get(name);
    if (!temp) throw new Error(`no job makes ${name}`);
    return temp;
  }

  set(name: string, temp: Temp): void {
    this.#temps.set(name, temp);
  }

  give(name: string, content: string | Uint8Array): void {
    const blob = { digest: digestOf(content), executable: false };
    if (!this.has(name))
      this.set(name, { blob, indirect: '', fetch: () => writeFileSync(`${this.folder}/${name}`, content) });
  }

  copy(from: string, to: string): void {
    const fetch = async (): Promise<void> => copyFileSync(await this.place(from), `${this.folder}/${to}`);
    this.set(to, { blob: this.get(from).blob, indirect: '', fetch });
  }

  /** Gives the temp's path, once the file is there. */
  async place(name: string): Promise<string> {
    this.makeFolder();
    const temp = this.get(name);
    temp.fetching ??= Promise.resolve(temp.fetch?.());
    await temp.fetching;
    return `${this.folder}/${name}`;
  }

  makeFolder(): void {
    if (!this.#made) mkdirSync(this.folder, { recursive: true });
    this.#made = true;
  }

  remove(): void {
    if (this.#made) rmSync(this.folder, { recursive: true, force: true });
  }
}
