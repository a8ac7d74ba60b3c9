import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { type Digest, digestOfJson, shortName } from '../disk/digest.ts';
import { emptyRecord, type Fits, type JobRecord } from '../disk/record.ts';
import type { JobEvent, JobLabel } from '../model/events.ts';
import {
  argumentsOf,
  type Command,
  type Hooks,
  type Job,
  nameOf,
  tempsReadBy,
  variablesOf,
  withFallbacks,
} from '../model/graph.ts';
import { passingTrouble } from '../model/passing-trouble.ts';
import { dispatch } from '../remote/dispatch.ts';
import { type Executed, type Execution, execute, tempsMadeBy } from '../run/execute.ts';
import { aidName, type KeyParts, keyOf, keyParts } from '../store/key.ts';
import type { CommandHistory, JobHistory } from '../store/state.ts';
import type { Aids, RunAid } from './aids.ts';
import { differenceFromPlain } from './difference.ts';
import { whyRun } from './reason.ts';
import { newReader, type Scope, siteOf } from './scope.ts';
import { allOrFirstError } from './settle.ts';
import type { Temps } from './temps.ts';

/** What all jobs of a build share. */
export interface JobContext {
  scope: Scope;
  aids: Aids;
  dryRun: boolean;
  verify: boolean;
}

export interface JobOrder {
  command: Command;
  job: Job;
  hooks: Hooks;
  priority: number;
  /** The ids of the jobs that made its inputs. */
  after: string[];
  /** In a dry run, says which input would be made first. */
  pendingInput?: string | undefined;
  temps: Pick<Temps, 'folder' | 'has' | 'get' | 'place' | 'makeFolder'>;
  /** The digest of the files that the command's inputs name without holding. */
  indirect: string;
  history: Readonly<CommandHistory['jobs']>;
  /** Gives up the wait for a slot. */
  waiting: AbortSignal;
  onJob(event: JobEvent): void;
}

/** What verifying a job found wrong. */
export interface Mismatch {
  job: JobLabel;
  message: string;
  fix: string;
}

/** What one attempt at a job found out, whether or not its result is used. */
export interface Attempt {
  job: Job;
  reads: Digest[];
  /** The key and the reads of its result, if it has one. `run` is there unless that was a hit. */
  result?: Pick<JobHistory, 'key' | 'reads'> & { run?: Pick<JobHistory, 'reason' | 'ms' | 'memory'> };
  volatile?: string | undefined;
  /** A path that changed while it was read. */
  unsteady?: string | undefined;
  mismatches: Mismatch[];
}

export interface JobResult {
  /** The one whose result this is: the job that was ordered, or a fallback. */
  job: Job;
  event: JobEvent;
  exitStatus: number;
  /** Of a job that ran, the outputs lie in the scratch folder. Of a hit, they are still in the cache. */
  record: JobRecord;
  attempts: Attempt[];
}

const USUAL_MEMORY = 256e6;
const DIFFERS_FROM_CACHE = {
  message: 'the cached result differs from a fresh run',
  fix: 'The fresh result has replaced it. If it differs again, this tool is not repeatable with these flags.',
};

export function jobId(command: Command, job: Job): string {
  return `${command.outputs[0]}: ${nameOf(job)}`;
}

/** Finds a job's result in the cache, or runs it. */
export function settleJob(context: JobContext, order: JobOrder): Promise<JobResult> {
  return new JobRun(context, order).settle();
}

/** For a hit whose blob was evicted or damaged. Running the job again also mends the cache. */
export function rerunJob(context: JobContext, order: JobOrder): Promise<JobResult> {
  return new JobRun(context, order).rerun();
}

type Details = Pick<JobEvent, 'reason' | 'ms' | 'command' | 'remote'>;

class JobRun {
  readonly #context: JobContext;
  readonly #scope: Scope;
  readonly #order: JobOrder;
  readonly #job: Job;
  readonly #attempt: Attempt;

  constructor(context: JobContext, order: JobOrder) {
    this.#context = context;
    this.#scope = context.scope;
    this.#order = order;
    this.#job = order.job;
    this.#attempt = { job: order.job, reads: [], mismatches: [] };
  }

  async settle(): Promise<JobResult> {
    const { dryRun, verify } = this.#context;
    const { temps, history, pendingInput } = this.#order;
    if (pendingInput !== undefined) return this.#plan(pendingInput);

    const { parts } = await this.#key();
    const { hit, remote } = await this.#find(keyOf(parts));
    if (hit && !verify) {
      if (this.#needsFallback(hit)) return this.#fallBack();
      this.#attempt.result = { key: parts, reads: hit.reads };
      return this.#finish('cached', hit, { ms: 0, remote });
    }

    const { validator } = this.#scope.checkout;
    const reason = hit
      ? 'to verify it'
      : whyRun(history[nameOf(this.#job)], parts, validator, (name) => temps.has(name));
    if (dryRun) return this.#plan(reason);
    const executed = await this.#run(reason);
    const { status, record } = executed;
    const details = { reason, ms: executed.ms, remote: executed.remote };
    if (hit && status === 0 && digestOfJson(hit.outputs) !== digestOfJson(record.outputs))
      this.#attempt.mismatches.push({ job: this.#label(this.#job), ...DIFFERS_FROM_CACHE });
    if (this.#job.fallback && (executed.signal || this.#needsFallback(record))) {
      if (!record.declined) this.#report('ran', details);
      return this.#fallBack();
    }
    if (verify) await this.#compareWithPlain(executed);
    return this.#finish(status === 0 ? 'ran' : 'failed', record, details, status);
  }

  async rerun(): Promise<JobResult> {
    const reason = 'its result is no longer in the cache';
    const { status, record, ms, remote } = await this.#run(reason);
    if (status !== 0 && this.#job.fallback) return this.#fallBack();
    return this.#finish(status === 0 ? 'ran' : 'failed', record, { reason, ms, remote }, status);
  }

  #inputTemps(): string[] {
    return tempsReadBy(this.#job).filter((name) => this.#order.temps.has(name));
  }

  async #key(): Promise<{ parts: KeyParts; declared: Digest[] }> {
    const { temps, indirect } = this.#order;
    const reader = newReader(this.#scope);
    const contents = this.#inputTemps().map((name) => [name, temps.get(name).blob.digest + temps.get(name).indirect]);
    if (indirect) contents.push(['a file that an input embeds', indirect]);
    const parts = await keyParts(this.#job, Object.fromEntries(contents), reader, this.#scope.checkout.version);
    const declared = reader.reads();
    this.#attempt.reads.push(...declared);
    return { parts, declared };
  }

  async #find(key: Digest): Promise<{ hit?: JobRecord | undefined; remote?: true }> {
    const { machine, checkout } = this.#scope;
    if (this.#job.uncached) return {};
    const variables = variablesOf(this.#job);
    const fits: Fits = (record) =>
      (record.outputs.length === tempsMadeBy(this.#job).length || this.#needsFallback(record)) &&
      Object.entries(record.variables).every(([name, text]) => variables[name] === text);
    const local = machine.cache.recall(key, checkout.validator, fits);
    const hit = local ?? (await machine.cache.recallRemotely(key, checkout.validator, fits));
    if (hit) this.#attempt.reads.push(...hit.reads);
    return local ? { hit } : { hit, remote: true };
  }

  #needsFallback({ declined, stdout, stderr }: JobRecord): boolean {
    const { fallback } = this.#job;
    return !!fallback && (declined || new RegExp(fallback.pattern).test(stdout + stderr));
  }

  async #fallBack(): Promise<JobResult> {
    const result = await settleJob(this.#context, { ...this.#order, job: this.#job.fallback?.job ?? this.#job });
    return { ...result, attempts: [this.#attempt, ...result.attempts] };
  }

  /** Runs the last fallback in a folder of its own. Nothing of that run is used or kept. */
  async #compareWithPlain(ours: Executed): Promise<void> {
    const fix = this.#job.fallback?.ifDifferent;
    const plain = withFallbacks(this.#job).at(-1);
    if (fix === undefined || !plain) return;
    const { temps, onJob, after } = this.#order;
    const folder = `${temps.folder}/${shortName(nameOf(this.#job))}.plain`;
    mkdirSync(folder);
    for (const name of tempsReadBy(plain).filter((name) => temps.has(name)))
      copyFileSync(await temps.place(name), `${folder}/${name}`);
    const aid = plain.aid && (await this.#context.aids.ensure(plain.aid, this.#runAid));

    const job = this.#label(this.#job);
    const label = { ...job, id: `${job.id} (plain)`, step: 'verify' };
    const executed = await this.#execute(plain, { folder, aidFolder: aid?.folder, declared: [] }, label);
    rmSync(folder, { recursive: true, force: true });
    const { ms, remote } = executed;
    onJob({ type: 'job', ...label, status: 'ran', reason: 'to compare with the plain job', ms, remote, after });
    const message = differenceFromPlain(ours, executed);
    if (message) this.#attempt.mismatches.push({ job, message, fix });
  }

  async #run(reason: string): Promise<Executed> {
    const { temps } = this.#order;
    const job = this.#job;
    const attempt = this.#attempt;
    temps.makeFolder();
    const aid = job.aid && (await this.#context.aids.ensure(job.aid, this.#runAid));
    await allOrFirstError(this.#inputTemps().map((name) => temps.place(name)));
    // Placing may have run an input's job again, so the key is taken now.
    const { parts, declared } = await this.#key();

    if (aid?.objection) {
      const record: JobRecord = { ...emptyRecord(aid.reads), declined: true };
      attempt.volatile = aid.volatile;
      if (aid.reads.length > 0 && !aid.volatile) this.#keep(parts, record);
      return { status: 1, ms: 0, memory: 0, record };
    }
    const executed = await this.#execute(job, { folder: temps.folder, aidFolder: aid?.folder, declared });
    const { record, volatile, ms, memory, remote } = executed;
    if (executed.status !== 0) {
      attempt.volatile = passingTrouble({ ...record, status: executed.status });
      return executed;
    }

    const indirect = [record.salt, this.#order.indirect, ...this.#inputTemps().map((name) => temps.get(name).indirect)];
    record.salt = indirect.some(Boolean) ? digestOfJson(indirect) : '';
    if (!volatile && !job.uncached) this.#keep(parts, record);
    attempt.volatile = volatile;
    attempt.reads.push(...record.reads);
    attempt.result = {
      key: parts,
      reads: record.reads,
      run: { reason, ms: Math.round(ms), ...(!remote && { memory }) },
    };
    return executed;
  }

  #keep(parts: KeyParts, record: JobRecord): void {
    const { cache } = this.#scope.machine;
    const names = tempsMadeBy(this.#job);
    for (const [index, { digest }] of record.outputs.entries())
      cache.store?.addFile(digest, `${this.#order.temps.folder}/${names[index]}`);
    cache.keep(keyOf(parts), this.#scope.checkout.validator, record);
    cache.share(keyOf(parts), record);
  }

  readonly #runAid: RunAid = async (job, place) => {
    const label = { ...this.#label(job), source: undefined, id: this.#aidId(job) };
    const executed = await this.#execute(job, place, label);
    const after = job.aid ? [this.#aidId(job.aid)] : [];
    // If it failed, the fallback will say why in the compiler's own words.
    this.#order.onJob({ type: 'job', ...label, status: 'ran', reason: 'a job needs it', ms: executed.ms, after });
    return executed;
  };

  async #execute(
    job: Job,
    place: Pick<Execution, 'folder' | 'aidFolder' | 'declared'>,
    label = this.#label(job),
  ): Promise<Executed> {
    const { machine, checkout, request } = this.#scope;
    const { history, waiting, hooks, temps } = this.#order;
    const last = history[nameOf(job)];
    // An aid's remaining path goes through all those above it.
    let { priority } = this.#order;
    for (let above = this.#job; above !== job && above.aid; above = above.aid) priority += above.aid.effort ?? 0;
    const reads = (): string[] => checkout.validator.paths([...place.declared, ...(last?.reads ?? [])]);
    // A worker wouldn't have the files that an input only names.
    const workers = this.#inputTemps().some((name) => temps.get(name).indirect) ? undefined : machine.workers;
    const packing = { lastReads: last?.reads, fresh: !machine.cache.store || this.#context.verify };
    const executed = await checkout.inFlight.job(reads, (signal) => {
      const site = siteOf(this.#scope);
      const execution: Execution = {
        ...place,
        job,
        signal,
        hooks,
        slot: { priority, memory: last?.memory || USUAL_MEMORY, signal: waiting },
        onStart: (command, remote) => request.emit({ type: 'job-start', ...label, command, remote }),
      };
      return workers ? dispatch(site, workers, execution, packing) : execute(site, execution);
    });
    this.#attempt.unsteady ??= executed.unsteady;
    return executed;
  }

  #plan(reason: string): JobResult {
    const command = [this.#job.tool, ...argumentsOf(this.#job, '$TMP', '$AID')];
    return this.#finish('planned', emptyRecord(), { reason, ms: 0, command });
  }

  #finish(status: JobEvent['status'], record: JobRecord, details: Details, exitStatus = 0): JobResult {
    return { job: this.#job, event: this.#report(status, details), exitStatus, record, attempts: [this.#attempt] };
  }

  #report(status: JobEvent['status'], details: Details): JobEvent {
    const { aid } = this.#job;
    const after = aid && status === 'ran' ? [...this.#order.after, this.#aidId(aid)] : this.#order.after;
    const event: JobEvent = { type: 'job', ...this.#label(this.#job), status, ...details, after };
    this.#order.onJob(event);
    return event;
  }

  #aidId(aid: Job): string {
    return `${aid.step} ${aidName(aid, this.#scope.checkout.root)}`;
  }

  #label(job: Job): JobLabel {
    const { command } = this.#order;
    return { id: jobId(command, job), target: command.target, source: command.source, arch: job.arch, step: job.step };
  }
}
