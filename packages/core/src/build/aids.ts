import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { writeAtomically } from '../disk/atomic.ts';
import { type Digest, digestOfJson } from '../disk/digest.ts';
import { readSealed, seal } from '../disk/sealed.ts';
import type { Facts } from '../disk/validator.ts';
import type { Hooks, Job } from '../model/graph.ts';
import { passingTrouble } from '../model/passing-trouble.ts';
import type { Executed } from '../run/execute.ts';
import { lock } from '../run/lock.ts';
import { storeEntries } from '../store/eviction.ts';
import { aidName, keyParts } from '../store/key.ts';
import { touch } from '../store/store.ts';
import type { Checkout } from './checkout.ts';
import { newReader, type Scope } from './scope.ts';

export interface Aid {
  folder: string;
  /** What it read. */
  reads: Digest[];
  /** Why it is not used: it failed, or printed something that it may not. */
  objection: string;
  /** It is not worth making, whatever the disk holds. */
  isPutOff?: true;
  /** What it printed, if it speaks first. */
  said?: string | undefined;
  /** Why another try may go differently, so that nothing which follows from this one may be kept. */
  volatile?: string | undefined;
  /** Whether its outputs, or those below it, have since been evicted or made anew. */
  isLost(): boolean;
}

type Made = Pick<Aid, 'reads' | 'objection' | 'said' | 'volatile'>;

interface SavedAid extends Made {
  /** That of the code which amended its outputs or reworded its messages, if any did. */
  version?: string | undefined;
  /** What it read, its tool, its outputs, its depfile and the outputs of the aid below it. */
  lists: [Digest, Facts][];
}

export interface AidMaker extends Pick<Hooks, 'trace'> {
  /** `job` is `named`, or its portable form. */
  run(job: Job, named: Job, place: { folder: string; aidFolder?: string; declared: Digest[] }): Promise<Executed>;
}

/** Where an aid and those below it are kept, and in which form. */
interface Shelf {
  folder: string;
  portable: boolean;
}

const PUT_OFF: Aid = { folder: '', reads: [], objection: 'it would not pay', isPutOff: true, isLost: () => false };

/** The names of a job's aid and of those below it. */
export function aidNames({ aid }: Job, root: string): string[] {
  return aid ? [aidName(aid, root), ...aidNames(aid, root)] : [];
}

/** Deletes the aids in the build state that no finished command uses. */
export function pruneAids({ stateDir, log }: Checkout): void {
  const folder = `${stateDir}/aids`;
  if (!existsSync(folder)) return;
  const used = new Set([...log.records.values()].flatMap((command) => command.aids));
  for (const name of readdirSync(folder)) {
    if (!used.has(name)) rmSync(`${folder}/${name}`, { recursive: true, force: true });
  }
}

function portableForm(job: Job): Job {
  return { ...job, args: job.portableArgs ?? job.args, aid: job.aid && portableForm(job.aid) };
}

function isPortable(job: Job | undefined): boolean {
  return !job || (job.portableArgs !== undefined && isPortable(job.aid));
}

/** The aids of one build. Each has a lasting folder in the cache, or failing that in the build state. */
export class Aids {
  readonly #scope: Scope;
  readonly #pending = new Map<string, Promise<Aid>>();
  /** Makes every aid anew, once. */
  readonly #distrust: boolean;

  constructor(scope: Scope, distrust: boolean) {
    this.#scope = scope;
    this.#distrust = distrust;
  }

  async ensure(job: Job, maker: AidMaker): Promise<Aid> {
    const { cache } = this.#scope.machine;
    const name = aidName(job, this.#scope.checkout.root);
    if (!job.paysFromUse) return this.#ensure(name, job, maker);

    const tally = digestOfJson(['uses', name]);
    const uses = Math.min(Number(cache.hint(tally)) + 1, job.paysFromUse);
    if (Number.isNaN(uses)) return PUT_OFF;
    cache.saveHint(tally, String(uses));
    if (uses < job.paysFromUse) return PUT_OFF;
    const aid = await this.#ensure(name, job, maker);
    if (aid.objection && !aid.volatile) cache.saveHint(tally, 'it is of no use');
    return aid;
  }

  #ensure(name: string, job: Job, maker: AidMaker): Promise<Aid> {
    const { stateDir } = this.#scope.checkout;
    return this.#once(name, async () => {
      const cached = await this.#fromCache(job, maker).catch((error: unknown) => {
        if (error instanceof Error && 'syscall' in error) return undefined;
        throw error;
      });
      // The cache may be full or read-only.
      const failed = !cached || (cached.objection && cached.volatile);
      return failed ? this.#from({ folder: `${stateDir}/aids`, portable: false }, job, maker) : cached;
    });
  }

  async #fromCache(job: Job, maker: AidMaker): Promise<Aid | undefined> {
    const folder = this.#scope.checkout.aidsDir;
    if (!folder || !this.#scope.machine.cache.store?.open()) return undefined;
    const shared = isPortable(job) ? await this.#from({ folder, portable: true }, job, maker) : undefined;
    if (shared && !shared.objection && (await this.#servesHere(shared, job, maker))) return shared;
    return this.#from({ folder, portable: false }, job, maker);
  }

  /** Traces what the portable form read as if this checkout's form had read it. That must meet no other file. */
  async #servesHere({ folder, reads }: Aid, job: Job, { trace }: AidMaker): Promise<boolean> {
    const { files, validator } = this.#scope.checkout;
    if (!trace || !job.depfile) return false;
    const reader = newReader(this.#scope);
    const depfile = readFileSync(`${folder}/${job.depfile}`, 'utf8');
    await trace(job, { depfile, isTemp: (path) => path.startsWith(`${dirname(folder)}/`) }, reader);
    const known = new Set(validator.paths(reads));
    return validator.paths(reader.reads()).every((path) => known.has(path) || !files.isFile(path));
  }

  async #once(id: string, prepare: () => Promise<Aid>): Promise<Aid> {
    for (let other = this.#pending.get(id); other; other = this.#pending.get(id)) {
      // The command that began it may be cancelled while ours goes on.
      const aid = await other.catch(() => undefined);
      if (aid && !aid.isLost()) return aid;
      if (this.#pending.get(id) === other) break;
    }
    const pending = prepare();
    this.#pending.set(id, pending);
    return pending;
  }

  #from(shelf: Shelf, named: Job, maker: AidMaker): Promise<Aid> {
    const { checkout, request } = this.#scope;
    const job = shelf.portable ? portableForm(named) : named;
    const folder = `${shelf.folder}/${aidName(job, shelf.portable ? '' : checkout.root)}`;
    return this.#once(folder, async () => {
      const below = named.aid && (await this.#from(shelf, named.aid, maker));
      if (below?.objection) return below;
      const outputs = job.outputs.map((name) => `${folder}/${name}`);
      const unlock = await lock(folder, request.signal);
      try {
        // Other builds change these folders.
        for (const path of filesOf(job, folder)) checkout.files.forget(path);
        const { reads, objection, said, volatile } =
          this.#load(folder) ?? (await this.#make(job, named, folder, below, maker));
        const signature = signatureOf(outputs);
        return {
          folder,
          reads: [...reads, ...(objection ? [] : (below?.reads ?? []))],
          objection,
          said,
          volatile: volatile ?? below?.volatile,
          isLost: () => signatureOf(outputs) !== signature || below?.isLost() === true,
        };
      } finally {
        unlock();
      }
    });
  }

  #load(folder: string): Made | undefined {
    const { validator, version } = this.#scope.checkout;
    const saved = this.#distrust ? undefined : (readSealed(`${folder}/record`) as SavedAid | undefined);
    if (!saved || (saved.version ?? version) !== version) return undefined;
    for (const [digest, facts] of saved.lists) validator.lists.set(digest, facts);
    if (validator.firstChange(saved.lists.map(([digest]) => digest))) return undefined;
    touch(`${folder}/record`);
    return saved;
  }

  async #make(job: Job, named: Job, folder: string, below: Aid | undefined, { run }: AidMaker): Promise<Made> {
    const { files, validator, version, aidsDir } = this.#scope.checkout;
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    for (const [name, content] of Object.entries(job.given ?? {})) writeFileSync(`${folder}/${name}`, content);

    const reader = newReader(this.#scope);
    await keyParts(job, {}, reader, version);
    const place = { folder, aidFolder: below?.folder, declared: reader.reads() };
    const { status, record, volatile } = await run(job, named, place);
    if (status !== 0) {
      const isGone = !existsSync(folder) || below?.isLost();
      const trouble = isGone ? 'the cache lost a file that was in use' : passingTrouble({ ...record, status });
      return { reads: [], objection: record.stderr, volatile: trouble };
    }

    for (const path of filesOf(job, folder)) files.forget(path);
    for (const [index, blob] of record.outputs.entries()) files.wrote(`${folder}/${job.outputs[index]}`, blob.digest);
    reader.depend(...filesOf(job, folder), ...(job.aid?.outputs ?? []).map((name) => `${below?.folder}/${name}`));
    reader.adopt(record.reads);
    const lists = reader.reads().map((list): [Digest, Facts] => [list, validator.facts(list) ?? []]);
    const printed = job.speaksFirst ? { objection: '', said: record.stderr } : { objection: record.stderr };
    const saved: SavedAid = {
      version: job.amend || job.speaksFirst ? version : undefined,
      reads: record.reads,
      ...printed,
      lists,
    };
    if (!volatile && !below?.volatile) writeAtomically(`${folder}/record`, seal(saved));
    if (dirname(folder) === aidsDir)
      this.#scope.machine.cache.store?.grew(storeEntries(folder).reduce((sum, { bytes }) => sum + bytes, 0));
    return { ...saved, volatile };
  }
}

function filesOf({ given = {}, outputs, depfile }: Job, folder: string): string[] {
  return [...Object.keys(given), ...outputs, ...(depfile ? [depfile] : [])].map((name) => `${folder}/${name}`);
}

function signatureOf(paths: readonly string[]): string {
  return paths.map((path) => statSync(path, { throwIfNoEntry: false })?.ctimeMs).join();
}
