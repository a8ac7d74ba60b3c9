import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { writeAtomically } from '../disk/atomic.ts';
import { type Digest, digestOfJson } from '../disk/digest.ts';
import type { Facts } from '../disk/files.ts';
import { parseIdentityPath } from '../disk/identity.ts';
import { readSealed, seal } from '../disk/sealed.ts';
import { type Job, type Shared, type SharedOptions, tempsOf } from '../model/job.ts';
import { passingTrouble } from '../model/passing-trouble.ts';
import type { Executed } from '../run/execute.ts';
import { lock } from '../run/lock.ts';
import { storeEntries } from '../store/eviction.ts';
import { keyParts, sharedName } from '../store/key.ts';
import { touch } from '../store/store.ts';
import { newReader, type Scope } from './scope.ts';

export interface SharedResult extends Shared {
  reads: Digest[];
  variables: Record<string, string>;
  /** Whether its outputs have since been evicted, or made anew. */
  isLost(): boolean;
}

type Made = Pick<SharedResult, 'ok' | 'stderr' | 'reads' | 'variables' | 'uncacheable'>;

interface Saved extends Made {
  /** What it read, and its tool, its inputs and its outputs. */
  lists: [Digest, Facts][];
}

/** Runs the job's process in a folder. `declared` is what its key was made from. */
type Execute = (folder: string, declared: Digest[]) => Promise<Executed>;

/** The shared jobs of one build. Each has a folder in the cache, or failing that in the build's scratch folder. */
export class SharedJobs {
  readonly #scope: Scope;
  readonly #scratchDir: string;
  /** Runs every job anew, once. */
  readonly #distrust: boolean;
  readonly #pending = new Map<string, Promise<SharedResult>>();

  constructor(scope: Scope, scratchDir: string, distrust: boolean) {
    this.#scope = scope;
    this.#scratchDir = scratchDir;
    this.#distrust = distrust;
  }

  nameOf(job: Job, { anyCheckout }: SharedOptions): string {
    const { root, version } = this.#scope.checkout;
    return sharedName(job, [version, !anyCheckout && root]);
  }

  async ensure(job: Job, options: SharedOptions, execute: Execute): Promise<SharedResult> {
    const name = this.nameOf(job, options);
    for (let other = this.#pending.get(name); other; other = this.#pending.get(name)) {
      // The command that began it may be cancelled while ours goes on.
      const result = await other.catch(() => undefined);
      if (result && !result.isLost()) return result;
      if (this.#pending.get(name) === other) break;
    }
    const pending = this.#anywhere(name, options, (folder) => this.#in(folder, job, options, execute));
    this.#pending.set(name, pending);
    return pending;
  }

  /** The cache may be full or read-only. */
  async #anywhere(
    name: string,
    { isTool }: SharedOptions,
    ensureIn: (folder: string) => Promise<SharedResult>,
  ): Promise<SharedResult> {
    const { machine, checkout } = this.#scope;
    try {
      const cached = machine.cache.store?.open() ? await ensureIn(`${checkout.sharedDir}/${name}`) : undefined;
      if (cached && (cached.ok || !cached.uncacheable)) return cached;
    } catch (error) {
      if (!(error instanceof Error && 'syscall' in error)) throw error;
    }
    return ensureIn(`${(isTool && checkout.stateDir) || this.#scratchDir}/shared/${name}`);
  }

  async #in(folder: string, job: Job, options: SharedOptions, execute: Execute): Promise<SharedResult> {
    const { checkout, request } = this.#scope;
    const outputs = job.outputs.map((name) => `${folder}/${name}`);
    const unlock = await lock(folder, request.signal);
    try {
      // Other builds change these folders.
      for (const path of filesOf(job, folder)) checkout.files.forget(path);
      const saved = this.#distrust && !options.isTool ? undefined : this.#load(folder);
      const made = saved ?? (await this.#make(folder, job, options, execute));
      const { ok, stderr, variables, uncacheable } = made;
      const reads = options.isTool ? [] : made.reads;
      const signature = signatureOf(outputs);
      return {
        ok,
        stderr,
        reads,
        variables,
        uncacheable,
        folder,
        id: digestOfJson([folder, reads, outputs.map((path) => checkout.files.fact(path))]),
        paths: () => checkout.validator.paths(reads).filter((path) => !parseIdentityPath(path)),
        isLost: () => signatureOf(outputs) !== signature,
      };
    } finally {
      unlock();
    }
  }

  #load(folder: string): Made | undefined {
    const { validator } = this.#scope.checkout;
    const saved = readSealed(`${folder}/record`) as Saved | undefined;
    if (!saved) return undefined;
    for (const [digest, facts] of saved.lists) validator.lists.set(digest, facts);
    if (validator.firstChange(saved.lists.map(([digest]) => digest))) return undefined;
    touch(`${folder}/record`);
    return saved;
  }

  async #make(folder: string, job: Job, { finish, isTool }: SharedOptions, execute: Execute): Promise<Made> {
    const { machine, checkout } = this.#scope;
    const { files, validator, version } = checkout;
    // Its users go by what it read.
    const unseen: Made = { ok: false, stderr: '', reads: [], variables: {} };
    if (machine.tracer.refusal) return unseen;
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    for (const { temp, content } of tempsOf(job))
      if (content !== undefined) writeFileSync(`${folder}/${temp}`, content);

    const reader = newReader(this.#scope);
    await keyParts(job, reader, { temps: {}, version });
    const { status, record, ...executed } = await execute(folder, reader.reads());
    if (machine.tracer.refusal) return unseen;
    if (status !== 0) {
      const trouble = existsSync(folder) ? passingTrouble({ ...record, status }) : 'the cache lost a file in use';
      return { ok: false, stderr: record.stderr, reads: [], variables: {}, uncacheable: trouble };
    }
    const complaint = finish?.(folder);
    const trouble = complaint && passingTrouble({ status: 1, stderr: complaint });
    const uncacheable = trouble || (isTool ? undefined : executed.uncacheable);
    for (const path of filesOf(job, folder)) files.forget(path);
    if (!finish)
      for (const [index, { digest }] of record.outputs.entries())
        files.wrote(`${folder}/${job.outputs[index]}`, digest);
    reader.depend(...filesOf(job, folder));
    reader.adopt(record.reads);
    const saved: Saved = {
      ok: !complaint,
      stderr: record.stderr + (complaint ?? ''),
      reads: record.reads,
      variables: record.variables,
      lists: reader.reads().map((list) => [list, validator.facts(list) ?? []]),
    };
    if (!uncacheable) writeAtomically(`${folder}/record`, seal(saved));
    if (folder.startsWith(`${checkout.sharedDir}/`))
      machine.cache.store?.grew(storeEntries(folder).reduce((sum, { bytes }) => sum + bytes, 0));
    return { ...saved, uncacheable };
  }
}

function filesOf(job: Job, folder: string): string[] {
  return [...tempsOf(job).map(({ temp }) => temp), ...job.outputs].map((name) => `${folder}/${name}`);
}

function signatureOf(paths: readonly string[]): string {
  return paths.map((path) => statSync(path, { throwIfNoEntry: false })?.ctimeMs).join();
}
