import type { RunAid } from './aids.ts';
import type { Build } from './build.ts';
import type { Printed } from '../model/diagnostics.ts';
import { type Digest, digestOfJson } from '../disk/digest.ts';
import { dispatch } from '../remote/dispatch.ts';
import type { JobEvent, JobLabel } from '../model/events.ts';
import { type Executed, type Execution, execute, tempsMadeBy } from '../run/execute.ts';
import { argumentsOf, type Command, type Hooks, type Job, nameOf, tempsReadBy, variablesOf } from '../model/graph.ts';
import { aidName, type KeyParts, keyOf, keyParts } from '../store/key.ts';
import type { NotingReader } from '../disk/memos.ts';
import { whyRun } from './reason.ts';
import type { JobRecord } from '../disk/record.ts';
import type { CommandHistory, JobHistory } from '../store/state.ts';
import { counterFor } from './status.ts';
import type { Temps } from './temps.ts';

/** An out-of-date command while its jobs are worked on. They add to it what its record will hold. */
export interface OpenCommand {
  command: Command;
  temps: Temps;
  reader: NotingReader;
  history: CommandHistory;
  /** The salt of the commands that it needs. */
  salt: string;
  volatile?: string | undefined;
  /** Gives up the jobs that wait for a slot. */
  waiting: AbortSignal;
  /** When it was opened. */
  openedAt: number;
}

export interface JobOrder {
  job: Job;
  priority: number;
  hooks: Hooks;
  /** The ids of the jobs that made its inputs. */
  after: string[];
  /** In a dry run, says which input would be made first. */
  pendingInput?: string | undefined;
}

export interface JobResult extends Omit<Printed, 'failed'> {
  status: JobEvent['status'];
  exitStatus: number;
}

/** A job whose result was lost from the cache failed when it was run again. */
export class RerunFailed extends Error {}

const USUAL_MEMORY = 256e6;
/** Stands in a record's output for a job that gave way to its fallback without running. */
const GAVE_WAY = '\0gave way';

export function jobId(command: Command, job: Job): string {
  return `${command.outputs[0]}: ${nameOf(job)}`;
}

/** Decides whether one job must run, and either restores its result or runs it. */
export class Rebuilder {
  readonly #build: Build;
  readonly #open: OpenCommand;
  readonly #order: JobOrder;
  readonly #job: Job;

  constructor(build: Build, open: OpenCommand, order: JobOrder) {
    this.#build = build;
    this.#open = open;
    this.#order = order;
    this.#job = order.job;
  }

  async result(): Promise<JobResult> {
    const { workspace, options } = this.#build;
    const { temps, history } = this.#open;
    const { pendingInput } = this.#order;
    for (const [name, content] of Object.entries(this.#job.given ?? {})) temps.give(name, content);
    if (pendingInput !== undefined) return this.#plan(pendingInput);

    const { parts } = await this.#key();
    const { hit, remote } = await this.#find(keyOf(parts));
    if (hit && !options.verify) return this.#givesWay(hit) ? this.#fallBack() : this.#restore(hit, parts, remote);

    const reason = hit
      ? 'to verify it'
      : whyRun(history.jobs[nameOf(this.#job)], parts, workspace.validator, (name) => temps.has(name));
    if (options.dryRun) return this.#plan(reason);
    const executed = await this.#run(reason);
    if (hit && executed.status === 0) this.#compare(hit, executed.record);
    if (this.#job.fallback && (executed.signal || this.#givesWay(executed.record))) {
      if (executed.record.stderr !== GAVE_WAY)
        this.#report('ran', { reason, ms: executed.ms, remote: executed.remote });
      return this.#fallBack();
    }
    const { status, ms, record } = executed;
    return this.#finish(status === 0 ? 'ran' : 'failed', record, { reason, ms, remote: executed.remote }, status);
  }

  #inputTemps(): string[] {
    return tempsReadBy(this.#job).filter((name) => this.#open.temps.has(name));
  }

  async #key(): Promise<{ parts: KeyParts; declared: Digest[] }> {
    const { temps, salt } = this.#open;
    const reader = this.#build.workspace.reader();
    const contents = this.#inputTemps().map((name) => [name, temps.get(name).blob.digest + temps.get(name).salt]);
    if (salt) contents.push(['a file that an input embeds', salt]);
    const parts = await keyParts(this.#job, Object.fromEntries(contents), reader, this.#build.workspace.version);
    const declared = reader.reads();
    this.#open.reader.adopt(declared);
    return { parts, declared };
  }

  async #find(key: Digest): Promise<{ hit?: JobRecord | undefined; remote?: true }> {
    const { workspace } = this.#build;
    if (this.#job.uncached) return {};
    const variables = variablesOf(this.#job);
    const fits = (record: JobRecord): boolean =>
      (record.outputs.length === tempsMadeBy(this.#job).length || this.#givesWay(record)) &&
      Object.entries(record.variables).every(([name, text]) => variables[name] === text);
    const local = workspace.recall(key, fits);
    const hit = local ?? (await workspace.recallRemotely(key, fits));
    if (hit) this.#open.reader.adopt(hit.reads);
    return local ? { hit } : { hit, remote: true };
  }

  #givesWay({ stdout, stderr }: JobRecord): boolean {
    const { fallback } = this.#job;
    return !!fallback && (stderr === GAVE_WAY || new RegExp(fallback.pattern).test(stdout + stderr));
  }

  #fallBack(): Promise<JobResult> {
    const job = this.#job.fallback?.job ?? this.#job;
    return new Rebuilder(this.#build, this.#open, { ...this.#order, job }).result();
  }

  #restore(record: JobRecord, parts: KeyParts, remote: true | undefined): JobResult {
    const { temps } = this.#open;
    let rerun: Promise<void> | undefined;
    this.#publish(record, (name) => async () => {
      if (await this.#build.workspace.restore(temps.get(name).blob, `${temps.folder}/${name}`)) return;
      if (!rerun) this.#build.tally.counts[counterFor({ status: 'cached', remote })]--;
      rerun ??= this.#rerun();
      await rerun;
    });
    this.#remember(parts, record);
    return this.#finish('cached', record, { ms: 0, remote });
  }

  /** For a record whose blob was evicted or damaged. Running the job again also mends the cache. */
  async #rerun(): Promise<void> {
    const reason = 'its result is no longer in the cache';
    const { status, record, ms, remote } = await this.#run(reason);
    if (status === 0) return this.#report('ran', { reason, ms, remote });
    const result = this.#job.fallback ? await this.#fallBack() : this.#finish('failed', record, { reason, ms });
    if (result.status === 'failed') throw new RerunFailed(result.stderr);
    await Promise.all(this.#job.outputs.map((name) => this.#open.temps.place(name)));
  }

  async #run(reason: string): Promise<Executed> {
    const { workspace, aids } = this.#build;
    const { temps } = this.#open;
    const job = this.#job;
    temps.makeFolder();
    const aid = job.aid && (await aids.ensure(job.aid, this.#runAid));
    await allOrFirstError(this.#inputTemps().map((name) => temps.place(name)));
    // Placing may have run an input's job again, so the key is taken now.
    const { parts, declared } = await this.#key();

    if (aid?.objection) {
      const record = { reads: aid.reads, variables: {}, outputs: [], stdout: '', stderr: GAVE_WAY, salt: '' };
      if (aid.reads.length > 0) this.#keep(parts, record);
      return { status: 1, ms: 0, memory: 0, record };
    }
    const executed = await this.#execute(job, { folder: temps.folder, aidFolder: aid?.folder, declared });
    const { record, volatile } = executed;
    if (executed.status !== 0) return executed;

    const salts = [record.salt, this.#open.salt, ...this.#inputTemps().map((name) => temps.get(name).salt)];
    record.salt = salts.some(Boolean) ? digestOfJson(salts) : '';
    if (!volatile && !job.uncached) {
      for (const [index, name] of tempsMadeBy(job).entries()) {
        workspace.store?.addFile(record.outputs[index]?.digest ?? '', `${temps.folder}/${name}`);
      }
      this.#keep(parts, record);
    }
    this.#open.volatile ??= volatile;
    this.#open.reader.adopt(record.reads);
    this.#publish(record, () => undefined);
    this.#remember(parts, record, {
      reason,
      ms: Math.round(executed.ms),
      ...(!executed.remote && { memory: executed.memory }),
      ranAt: this.#open.openedAt,
    });
    return executed;
  }

  #keep(parts: KeyParts, record: JobRecord): void {
    const { workspace } = this.#build;
    workspace.keep(keyOf(parts), record);
    workspace.remoteStore?.share(keyOf(parts), record);
  }

  readonly #runAid: RunAid = async (job, place) => {
    const label = { ...this.#label(job), source: undefined, id: this.#aidId(job) };
    const executed = await this.#execute(job, place, label);
    // If it failed, the fallback will say why in the compiler's own words.
    this.#build.tally.job(this.#open.command, {
      type: 'job',
      ...label,
      status: 'ran',
      reason: 'a job needs it',
      ms: executed.ms,
      after: job.aid ? [this.#aidId(job.aid)] : [],
    });
    return executed;
  };

  #execute(
    job: Job,
    place: Pick<Execution, 'folder' | 'aidFolder' | 'declared'>,
    label = this.#label(job),
  ): Promise<Executed> {
    const { workspace } = this.#build;
    const { history, waiting } = this.#open;
    const last = history.jobs[nameOf(job)];
    // An aid's remaining path goes through all those above it.
    let { priority } = this.#order;
    for (let above = this.#job; above !== job && above.aid; above = above.aid) priority += above.aid.effort ?? 0;
    const reads = (): string[] => workspace.validator.paths([...place.declared, ...(last?.reads ?? [])]);
    // A salt stands for files that an input names, and that a worker wouldn't have.
    const isTied = this.#inputTemps().some((name) => this.#open.temps.get(name).salt !== '');
    const cargo = { lastReads: last?.reads, fresh: !workspace.store || this.#build.options.verify === true };
    return workspace.cancellable(reads, (signal) => {
      const { workers } = workspace;
      const execution: Execution = {
        ...place,
        job,
        signal,
        hooks: this.#order.hooks,
        slot: { priority, memory: last?.memory || USUAL_MEMORY, signal: waiting },
        onStart: (command, remote) => workspace.emit({ type: 'job-start', ...label, command, remote }),
      };
      return workers && !isTied ? dispatch(workspace, workers, execution, cargo) : execute(workspace, execution);
    });
  }

  #publish(record: JobRecord, fetcher: (name: string) => (() => Promise<void>) | undefined): void {
    for (const [index, name] of tempsMadeBy(this.#job).entries()) {
      const blob = record.outputs[index];
      if (blob) this.#open.temps.set(name, { blob, salt: record.salt, fetch: fetcher(name) });
    }
  }

  #remember(key: KeyParts, { reads }: JobRecord, run?: Partial<JobHistory>): void {
    const { jobs } = this.#open.history;
    const { step, arch } = this.#job;
    const name = nameOf(this.#job);
    jobs[name] = { ...jobs[name], step, arch, key, reads, ...run };
  }

  #compare(hit: JobRecord, fresh: JobRecord): void {
    if (digestOfJson(hit.outputs) === digestOfJson(fresh.outputs)) return;
    const { source, target, step, arch } = this.#label(this.#job);
    this.#build.tally.counts.mismatched++;
    this.#build.workspace.emit({
      type: 'error',
      message: 'the cached result differs from a fresh run',
      where: `${source ?? target}: ${step}${arch ? ` for ${arch}` : ''}`,
      fix: 'The fresh result has replaced it. If it differs again, this tool is not repeatable with these flags.',
    });
  }

  #plan(reason: string): JobResult {
    const command = [this.#job.tool, ...argumentsOf(this.#job, '$TMP', '$AID')];
    return this.#finish('planned', { stdout: '', stderr: '' }, { reason, ms: 0, command });
  }

  #finish(
    status: JobEvent['status'],
    printed: Pick<Printed, 'stdout' | 'stderr'>,
    details: Details,
    exitStatus = 0,
  ): JobResult {
    this.#report(status, details);
    return { status, exitStatus, arch: this.#job.arch, stdout: printed.stdout, stderr: printed.stderr };
  }

  #report(status: JobEvent['status'], details: Details): void {
    const { aid } = this.#job;
    const after = aid && status === 'ran' ? [...this.#order.after, this.#aidId(aid)] : this.#order.after;
    this.#build.tally.job(this.#open.command, { type: 'job', ...this.#label(this.#job), status, ...details, after });
  }

  #aidId(aid: Job): string {
    return `${aid.step} ${aidName(aid, this.#build.workspace.root)}`;
  }

  #label(job: Job): JobLabel {
    const { command } = this.#open;
    return { id: jobId(command, job), target: command.target, source: command.source, arch: job.arch, step: job.step };
  }
}

type Details = Pick<JobEvent, 'reason' | 'ms' | 'command' | 'remote'>;

/** Like `Promise.all`, but lets every promise end first, so that nothing still runs in a folder that is then removed. */
export async function allOrFirstError<T>(promises: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
