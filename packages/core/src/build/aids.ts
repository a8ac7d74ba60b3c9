import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { writeAtomically } from '../disk/atomic.ts';
import type { Digest } from '../disk/digest.ts';
import { readSealed, seal } from '../disk/sealed.ts';
import type { Facts } from '../disk/validator.ts';
import type { Job } from '../model/graph.ts';
import { passingTrouble } from '../model/passing-trouble.ts';
import type { Executed } from '../run/execute.ts';
import { lock } from '../run/lock.ts';
import { aidName, keyParts } from '../store/key.ts';
import type { Checkout } from './checkout.ts';
import { newReader, type Scope } from './scope.ts';

export interface Aid {
  folder: string;
  /** What it read. */
  reads: Digest[];
  /** What it printed, or why it failed. An aid with something to say is not used. */
  objection: string;
  /** Why another try may go differently, so that nothing which follows from an objection may be kept. */
  volatile?: string | undefined;
}

interface SavedAid {
  /** That of the code which amended its outputs, if any did. */
  version?: string | undefined;
  reads: Digest[];
  objection: string;
  /** What it read, its tool, its outputs and those of the aid below it. */
  lists: [Digest, Facts][];
}

export type RunAid = (job: Job, place: { folder: string; aidFolder?: string; declared: Digest[] }) => Promise<Executed>;

/** The names of a job's aid and of those below it. */
export function aidNames({ aid }: Job, root: string): string[] {
  return aid ? [aidName(aid, root), ...aidNames(aid, root)] : [];
}

/** Deletes the aids that no finished command uses. */
export function pruneAids({ stateDir, log }: Checkout): void {
  const folder = `${stateDir}/aids`;
  const used = new Set([...log.records.values()].flatMap((command) => command.aids));
  mkdirSync(folder, { recursive: true });
  for (const name of readdirSync(folder)) {
    if (!used.has(name)) rmSync(`${folder}/${name}`, { recursive: true, force: true });
  }
}

/** The aids of one build. Each has a lasting folder in the build state, and is made at most once. */
export class Aids {
  readonly #scope: Scope;
  readonly #pending = new Map<string, Promise<Aid>>();
  /** Makes every aid anew, once. */
  readonly #distrust: boolean;

  constructor(scope: Scope, distrust: boolean) {
    this.#scope = scope;
    this.#distrust = distrust;
  }

  async ensure(job: Job, run: RunAid): Promise<Aid> {
    const name = aidName(job, this.#scope.checkout.root);
    for (let other = this.#pending.get(name); other; other = this.#pending.get(name)) {
      // The command that began it may be cancelled while ours goes on.
      const aid = await other.catch(() => undefined);
      if (aid) return aid;
    }
    const pending = this.#prepare(job, `${this.#scope.checkout.stateDir}/aids/${name}`, run).catch((error: unknown) => {
      this.#pending.delete(name);
      throw error;
    });
    this.#pending.set(name, pending);
    return pending;
  }

  async #prepare(job: Job, folder: string, run: RunAid): Promise<Aid> {
    const below = job.aid && (await this.ensure(job.aid, run));
    if (below?.objection) return below;
    // Launchers share a state folder.
    const unlock = await lock(folder, this.#scope.request.signal);
    try {
      const saved = this.#distrust ? undefined : this.#load(folder);
      return { folder, ...(saved ?? (await this.#make(job, folder, below, run))) };
    } finally {
      unlock();
    }
  }

  #load(folder: string): SavedAid | undefined {
    const { validator, version } = this.#scope.checkout;
    const saved = readSealed(`${folder}/record`) as SavedAid | undefined;
    if ((saved?.version ?? version) !== version) return undefined;
    for (const [digest, facts] of saved?.lists ?? []) validator.lists.set(digest, facts);
    return saved && !validator.firstChange(saved.lists.map(([digest]) => digest)) ? saved : undefined;
  }

  async #make(job: Job, folder: string, below: Aid | undefined, run: RunAid): Promise<Omit<Aid, 'folder'>> {
    const { files, validator, version } = this.#scope.checkout;
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    const own = Object.keys(job.given ?? {}).map((name) => `${folder}/${name}`);
    for (const [name, content] of Object.entries(job.given ?? {})) writeFileSync(`${folder}/${name}`, content);

    const reader = newReader(this.#scope);
    await keyParts(job, {}, reader, version);
    const { status, record, volatile } = await run(job, { folder, aidFolder: below?.folder, declared: reader.reads() });
    if (status !== 0) return { reads: [], objection: record.stderr, volatile: passingTrouble({ ...record, status }) };

    for (const path of own) files.forget(path);
    for (const [index, blob] of record.outputs.entries()) files.wrote(`${folder}/${job.outputs[index]}`, blob.digest);
    reader.depend(...own, ...job.outputs.map((name) => `${folder}/${name}`));
    reader.depend(...(job.aid?.outputs ?? []).map((name) => `${below?.folder}/${name}`));
    reader.adopt(record.reads);
    const lists = reader.reads().map((list): [Digest, Facts] => [list, validator.facts(list) ?? []]);
    const saved: SavedAid = { version: job.amend && version, reads: record.reads, objection: record.stderr, lists };
    if (!volatile) writeAtomically(`${folder}/record`, seal(saved));
    return { ...saved, volatile };
  }
}
