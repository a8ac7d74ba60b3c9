import { type Digest, shortName } from '../disk/digest.ts';
import type { NotingReader } from '../disk/noting-reader.ts';
import { type Diagnostic, foldDiagnostics, type Printed } from '../model/diagnostics.ts';
import type { JobEvent } from '../model/events.ts';
import { type Command, type Hooks, type Job, nameOf, type Plan, tempsReadBy, withFallbacks } from '../model/graph.ts';
import { tempsMadeBy } from '../run/execute.ts';
import { remainingPaths } from '../run/scheduler.ts';
import type { CommandHistory, CommandRecord } from '../store/state.ts';
import { aidNames } from './aids.ts';
import { deliver } from './deliver.ts';
import { type Divided, settleDivided } from './division.ts';
import { type Settling, settleGuessing, startSettling } from './guess.ts';
import {
  type Attempt,
  type JobContext,
  type JobOrder,
  type JobResult,
  jobId,
  type Mismatch,
  type Settle,
} from './job-order.ts';
import { rerunJob, settleJob } from './job-run.ts';
import { FOLLOWS } from './reason.ts';
import { newReader } from './scope.ts';
import { allOrFirstError } from './settle.ts';
import { Temps } from './temps.ts';

/** What all commands of a build share. */
export interface CommandContext extends JobContext {
  /** A private folder for intermediates. */
  scratchDir: string;
  rewriteOutputs: boolean;
}

export interface CommandOrder {
  command: Command;
  recipe: string;
  /** The digest of the files that its inputs name without holding. */
  indirect: string;
  history: CommandHistory;
  /** The cost of what must still run after it. */
  remaining: number;
  /** The ids of the last jobs of the commands that it needs. */
  after: string[];
  /** In a dry run, something that it needs and that would be made first. */
  pendingInput?: string | undefined;
  /** Gives up the jobs that wait for a slot. */
  waiting: AbortSignal;
  observer: CommandObserver;
}

/** Hears of a command's progress, which can't wait for its result. */
export interface CommandObserver {
  planned(jobs: number): void;
  job(event: JobEvent): void;
  /** A job that was reported as a hit has to run after all. */
  lost(hit: JobEvent): void;
  failed(): void;
}

export interface Failure {
  /** The first job that failed, or none if the planning tool refused. */
  job?: Job;
  exitStatus: number;
  /** The notice of the plan that refused. */
  notice?: string | undefined;
}

export interface CommandResult {
  status: 'built' | 'failed' | 'planned';
  jobs: JobEvent[];
  diagnostics: Diagnostic[];
  notice: string | undefined;
  /** Why it ran as one command that is not cached, if it did. */
  plain: string | undefined;
  /** Which rewrites were left off, and why. */
  notes: string[];
  /** Neither is there after a dry run. */
  record?: CommandRecord | undefined;
  history?: CommandHistory;
  /** All that it read, if its outputs may be reused for as long as that holds. */
  reusableWhile: Digest[] | undefined;
  failure: Failure | undefined;
  lastJob: string | undefined;
  /** Paths that changed while a job read them. */
  unsteady: string[];
  mismatches: Mismatch[];
}

/** Opens one out-of-date command: plans it, settles its jobs, and puts its outputs in place. */
export function runCommand(context: CommandContext, order: CommandOrder): Promise<CommandResult> {
  return new CommandRun(context, order).run();
}

/** A job whose result was lost from the cache failed when it was run again. */
class RerunFailed extends Error {}

const USUAL_EFFORT = 30;

class CommandRun {
  readonly #context: CommandContext;
  readonly #order: CommandOrder;
  readonly #temps: Temps;
  readonly #reader: NotingReader;
  readonly #openedAt = Date.now();
  readonly #history: CommandHistory['jobs'];
  readonly #stages: Plan[] = [];
  readonly #printed: Printed[] = [];
  readonly #events: JobEvent[] = [];
  readonly #attempts: Attempt[] = [];
  readonly #divided = new Map<Job, Divided>();
  #failure: Failure | undefined;
  #lastJob: string | undefined;

  constructor(context: CommandContext, order: CommandOrder) {
    this.#context = context;
    this.#order = order;
    this.#temps = new Temps(`${context.scratchDir}/${shortName(order.command.outputs[0])}`);
    this.#reader = newReader(context.scope);
    this.#history = { ...order.history.jobs };
  }

  async run(): Promise<CommandResult> {
    const { scope, dryRun, rewriteOutputs: rewrite } = this.#context;
    let outputs: string[] | undefined;
    try {
      await this.#runStages();
      if (!this.#failure && !dryRun)
        outputs = await deliver(this.#stages, this.#temps, scope.checkout, { rewrite, signal: scope.request.signal });
    } catch (error) {
      if (!(error instanceof RerunFailed)) throw error;
      this.#printed.push({ failed: true, stdout: '', stderr: error.message });
      this.#fail({ exitStatus: 1 });
    } finally {
      this.#temps.remove();
    }
    const divided = this.#stages.flatMap(({ jobs }) => jobs.flatMap((job) => this.#divided.get(job) ?? []));
    const result: CommandResult = {
      status: this.#failure ? 'failed' : this.#events.some(({ status }) => status === 'planned') ? 'planned' : 'built',
      jobs: this.#events,
      diagnostics: foldDiagnostics(this.#printed),
      notice: this.#stages.find((plan) => plan.notice)?.notice,
      plain: this.#stages.find((plan) => plan.plain)?.plain,
      notes: [
        ...this.#stages.flatMap((plan) => plan.notes ?? []),
        ...new Set(divided.flatMap(({ note }) => note ?? [])),
      ],
      reusableWhile: outputs && this.#isReusable() ? this.#reader.reads() : undefined,
      failure: this.#failure,
      lastJob: this.#lastJob,
      unsteady: this.#attempts.flatMap(({ unsteady }) => unsteady ?? []),
      mismatches: [
        ...this.#attempts.flatMap(({ mismatches }) => mismatches),
        ...divided.flatMap(({ mismatch }) => mismatch ?? []),
      ],
    };
    return dryRun
      ? result
      : { ...result, record: outputs && this.#record(outputs, result), history: this.#ownHistory() };
  }

  async #runStages(): Promise<void> {
    const { command } = this.#order;
    const { scope, dryRun } = this.#context;
    const reader = this.#reader;
    if (dryRun && !command.needs.every((path) => scope.checkout.files.exists(path))) return this.#reportUnplanned();
    for (let plan = await command.plan(reader); ; plan = await plan.next(reader, (name) => this.#temps.place(name))) {
      this.#stages.push(plan);
      this.#printed.push({ failed: plan.refused !== undefined, stdout: '', stderr: plan.stderr ?? '' });
      if (plan.refused !== undefined) return this.#fail({ exitStatus: plan.refused, notice: plan.notice });
      await this.#runJobs(plan);
      if (!plan.next || this.#failure) return;
      if (dryRun) return this.#reportUnplanned();
    }
  }

  /** For a dry run: one event stands for the jobs that can't be listed yet. */
  #reportUnplanned(): void {
    const { target, source, step, outputs } = this.#order.command;
    const id = `${outputs[0]}: ${step}`;
    const reason = this.#pendingReason() ?? 'it is planned once its inputs exist';
    this.#report({ type: 'job', id, target, source, step, status: 'planned', reason, ms: 0, after: this.#after() });
    this.#lastJob = id;
  }

  readonly #report = (event: JobEvent): void => {
    this.#events.push(event);
    this.#order.observer.job(event);
  };

  #pendingReason(): string | undefined {
    return this.#order.pendingInput && `${this.#order.pendingInput} will be made first`;
  }

  /** Jobs come in an order in which they could run one by one; each starts as soon as its inputs are known. */
  async #runJobs({ jobs }: Plan): Promise<void> {
    const { command, indirect, waiting, observer } = this.#order;
    const hooks: Hooks = Object.assign({}, ...this.#stages);
    const makers = new Map(jobs.flatMap((job, index) => tempsMadeBy(job).map((temp) => [temp, index])));
    const makersOf = (temps: string[]): number[] => [...new Set(temps.flatMap((temp) => makers.get(temp) ?? []))];
    const tasks = jobs.map((job) => ({
      after: makersOf([...tempsReadBy(job), ...(job.guess ? [job.guess.of] : [])]),
      cost: this.#cost(job),
    }));
    const remaining = remainingPaths(tasks);
    const ids = jobs.map((job) => jobId(command, job));
    const earlier = this.#after();
    const shared = {
      command,
      hooks,
      indirect,
      waiting,
      temps: this.#temps,
      history: this.#history,
      onJob: this.#report,
    };
    observer.planned(jobs.length);
    for (const { given = {} } of jobs.flatMap(withFallbacks))
      for (const [name, content] of Object.entries(given)) this.#temps.give(name, content);
    const settling: Settling[] = [];

    const settle = async (job: Job, index: number, onMiss: () => void): Promise<JobResult | undefined> => {
      const makers = makersOf(tempsReadBy(job));
      const inputs = await allOrFirstError(makers.map(async (maker) => settling[maker]?.result));
      if (inputs.some((input) => !input || input.event.status === 'failed')) return undefined;
      const follows = inputs.some((input) => input?.event.status === 'planned');
      const order: JobOrder = {
        ...shared,
        job,
        onMiss,
        priority: this.#order.remaining + (remaining[index] ?? 0) + this.#cost(job),
        after: makers.length > 0 ? makers.flatMap((maker) => ids[maker] ?? []) : earlier,
        pendingInput: follows ? FOLLOWS.pending : this.#pendingReason(),
      };
      const divided = job.divider && (await settleDivided(this.#context, order, job.divider, this.#settle));
      if (divided) {
        this.#divided.set(job, divided);
        ids[index] = divided.result.event.id;
      }
      const guessed = job.guess && settling[makersOf([job.guess.of])[0] ?? -1];
      const result = await (job.guess && guessed
        ? settleGuessing(this.#context, order, job.guess, guessed, this.#settle)
        : (divided?.result ?? this.#settle(order)));
      if (result?.event.status === 'failed') observer.failed();
      return result;
    };
    for (const [index, job] of jobs.entries())
      settling.push(startSettling(job, (onMiss) => settle(job, index, onMiss)));

    // In the plan's order, so that the first failure is the one that the plain command would end with.
    for (const result of await allOrFirstError(settling.map(({ result }) => result))) {
      if (!result) continue;
      const { job, record, event, exitStatus } = result;
      this.#printed.push({ ...record, arch: job.arch, failed: event.status === 'failed' });
      if (event.status === 'failed') this.#failure ??= { job, exitStatus };
    }
    this.#lastJob = ids.at(-1) ?? this.#lastJob;
  }

  readonly #settle: Settle = async (order) => {
    const result = await settleJob(this.#context, order);
    this.#absorb(result, order);
    return result;
  };

  /** Those of all stages, with a divided job's pieces in its place. */
  #jobs(): Job[] {
    return this.#stages.flatMap((plan) => plan.jobs.flatMap((job) => this.#divided.get(job)?.jobs ?? job));
  }

  /** Takes in what a job found out, and offers its outputs to the jobs that follow. */
  #absorb({ job, event, record, attempts }: JobResult, order: JobOrder): void {
    this.#attempts.push(...attempts);
    for (const attempt of attempts) this.#learn(attempt);

    const temps = this.#temps;
    let rerun: Promise<void> | undefined;
    for (const [index, name] of tempsMadeBy(job).entries()) {
      const blob = record.outputs[index];
      if (!blob) continue;
      const restore = async (): Promise<void> => {
        if (await this.#context.scope.machine.cache.restore(blob, `${temps.folder}/${name}`)) return;
        if (this.#context.dryRun) return;
        rerun ??= this.#rerun({ ...order, job }, event);
        await rerun;
        await temps.place(name);
      };
      temps.set(name, { blob, indirect: record.salt, fetch: event.status === 'cached' ? restore : undefined });
    }
  }

  #learn({ job, reads, result }: Attempt): void {
    this.#reader.adopt(reads);
    if (!result) return;
    const { run, ...known } = result;
    const ran = run && { ...run, ranAt: this.#openedAt };
    const { step, arch, subject } = job;
    const name = nameOf(job);
    this.#history[name] = { ...this.#history[name], step, arch, subject, ...known, ...ran };
  }

  async #rerun(order: JobOrder, hit: JobEvent): Promise<void> {
    this.#order.observer.lost(hit);
    const result = await rerunJob(this.#context, order);
    if (result.event.status === 'failed') throw new RerunFailed(result.record.stderr);
    this.#absorb(result, order);
  }

  #isReusable(): boolean {
    return (
      this.#stages.every(({ volatile, sideFiles = [] }) => !volatile && sideFiles.length === 0) &&
      this.#attempts.every(({ job, volatile, unsteady }) => !job.uncached && !volatile && !unsteady)
    );
  }

  #after(): string[] {
    return this.#lastJob ? [this.#lastJob] : this.#order.after;
  }

  #cost(job: Job): number {
    return this.#history[nameOf(job)]?.ms ?? job.effort ?? USUAL_EFFORT;
  }

  #fail(failure: Failure): void {
    this.#failure ??= failure;
    this.#order.observer.failed();
  }

  #record(outputs: string[], { diagnostics, notice }: CommandResult): CommandRecord {
    const { command, recipe } = this.#order;
    const { scope } = this.#context;
    const jobs = this.#jobs();
    // A reader of their own, since the plan's may have seen them as they were before.
    const delivered = newReader(scope);
    delivered.depend(...outputs);
    this.#reader.adopt(delivered.reads());
    return {
      recipe,
      reads: this.#reader.reads(),
      outputs,
      declared: command.outputs.length > 1 ? command.outputs : undefined,
      executables: outputs.filter((path) => scope.checkout.files.isExecutable(path)),
      diagnostics,
      notice,
      salt: this.#stages
        .flatMap(({ deliver = {} }) => Object.keys(deliver).map((temp) => this.#temps.get(temp).indirect))
        .join(''),
      aids: [...new Set(jobs.flatMap((job) => aidNames(job, scope.checkout.root)))],
      jobs: jobs.length,
      ms: jobs.reduce((sum, job) => sum + this.#cost(job), 0),
      volatile: [...this.#attempts, ...this.#stages].find(({ volatile }) => volatile)?.volatile,
    };
  }

  /** Without the jobs that the command no longer has. */
  #ownHistory(): CommandHistory {
    const names = new Set(this.#jobs().flatMap(withFallbacks).map(nameOf));
    return { jobs: Object.fromEntries(Object.entries(this.#history).filter(([name]) => names.has(name))) };
  }
}
