import { type Digest, shortName } from '../disk/digest.ts';
import type { NotingReader } from '../disk/noting-reader.ts';
import { type Diagnostic, foldDiagnostics, type Printed } from '../model/diagnostics.ts';
import type { JobEvent } from '../model/events.ts';
import type { Command, Plan } from '../model/graph.ts';
import { type Job, nameOf, type Result, tempsReadBy } from '../model/job.ts';
import { tempsMadeBy } from '../run/execute.ts';
import { remainingPaths } from '../run/scheduler.ts';
import type { CommandHistory, CommandRecord } from '../store/state.ts';
import { READS_STDIN } from '../trace/observe.ts';
import { deliver } from './deliver.ts';
import type { Attempt, JobContext, JobObserver, JobOrder, Mismatch } from './job-order.ts';
import { changedFiles } from './reason.ts';
import { RerunFailed, settleJob } from './runner.ts';
import { newReader } from './scope.ts';
import { allOrFirstError } from './settle.ts';
import { Temps } from './temps.ts';

/** What all commands of a build share. */
export interface CommandContext extends JobContext {
  isLaunched: boolean;
}

export interface CommandOrder {
  command: Command;
  recipe: string;
  last: CommandRecord | undefined;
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
  changedMidway: string[];
  /** Files that a job read, and then changed itself. */
  changedInputs: string[];
  mismatches: Mismatch[];
}

/** Opens one out-of-date command: plans it, settles its jobs, and puts its outputs in place. */
export function runCommand(context: CommandContext, order: CommandOrder): Promise<CommandResult> {
  return new CommandRun(context, order).run();
}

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
  readonly #adopted: string[] = [];
  readonly #notes = new Set<string>();
  readonly #mismatches = new Map<string, Mismatch>();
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
    const { scope, dryRun, isLaunched: rewrite } = this.#context;
    let outputs: string[] | undefined;
    try {
      await this.#runStages();
      if (this.#context.isLaunched && this.#attempts.some(({ uncacheable }) => uncacheable === READS_STDIN))
        this.#failure = { exitStatus: 1, notice: READS_STDIN };
      if (!this.#failure && !dryRun)
        outputs = await deliver(this.#stages, this.#temps, scope.checkout, { rewrite, signal: scope.request.signal });
    } catch (error) {
      if (!(error instanceof RerunFailed)) throw error;
      this.#printed.push({ failed: true, stdout: '', stderr: error.message });
      this.#fail({ exitStatus: 1 });
    } finally {
      this.#temps.remove();
    }
    const result: CommandResult = {
      status: this.#failure ? 'failed' : this.#events.some(({ status }) => status === 'planned') ? 'planned' : 'built',
      jobs: this.#events,
      diagnostics: foldDiagnostics(this.#printed),
      notice: this.#stages.find((plan) => plan.notice)?.notice,
      plain: this.#stages.find((plan) => plan.plain)?.plain,
      notes: [...this.#stages.flatMap((plan) => plan.notes ?? []), ...this.#notes],
      reusableWhile: outputs && this.#isReusable() ? this.#reader.reads() : undefined,
      failure: this.#failure,
      lastJob: this.#lastJob,
      changedMidway: this.#attempts.flatMap(({ changedMidway }) => changedMidway ?? []),
      changedInputs: this.#attempts.flatMap(({ changedInputs = [] }) => changedInputs),
      mismatches: [...this.#mismatches.values()],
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
      this.#adopted.push(...plan.jobs.flatMap(({ writes = [] }) => writes.filter((path) => this.#isForeign(path))));
      this.#printed.push({ failed: plan.refused !== undefined, stdout: '', stderr: plan.stderr ?? '' });
      if (plan.refused !== undefined) return this.#fail({ exitStatus: plan.refused, notice: plan.notice });
      await this.#runJobs(plan);
      if (!plan.next || this.#failure) return;
      if (dryRun) return this.#reportUnplanned();
    }
  }

  /** Whether a file holds something that the command's last run didn't put there. */
  #isForeign(path: string): boolean {
    const { files, validator } = this.#context.scope.checkout;
    const { reads = [], adopted = [] } = this.#order.last ?? {};
    const isAsLeft = (): boolean =>
      reads.some((list) => validator.facts(list)?.some(([other, fact]) => other === path && fact === files.fact(path)));
    return files.isFile(path) && (adopted.includes(path) || !this.#order.last || !isAsLeft());
  }

  /** For a dry run: one event stands for the jobs that can't be listed yet. */
  #reportUnplanned(): void {
    const { target, source, step, outputs } = this.#order.command;
    const id = `${outputs[0]}: ${step}`;
    const reason = this.#pendingReason() ?? 'it is planned once its inputs exist';
    this.#observer.event({
      type: 'job',
      id,
      target,
      source,
      step,
      status: 'planned',
      reason,
      ms: 0,
      after: this.#after(),
    });
    this.#lastJob = id;
  }

  readonly #observer: JobObserver = {
    event: (event) => {
      const { advice } = this.#stages[0] ?? {};
      const isFirstRun = event.status === 'ran' && !this.#events.some(({ status }) => status === 'ran');
      const changed = isFirstRun ? changedFiles(this.#order.history, this.#context.scope.checkout) : [];
      const advised = { ...event, ...(advice && event.source && { advice }), ...(changed.length > 0 && { changed }) };
      this.#events.push(advised);
      this.#order.observer.job(advised);
    },
    lost: (hit) => this.#order.observer.lost(hit),
    attempt: (attempt) => {
      this.#attempts.push(attempt);
      this.#reader.adopt(attempt.reads);
      if (!attempt.history) return;
      const [name, known] = attempt.history;
      this.#history[name] = { ...this.#history[name], ...known, ...(known.reason && { ranAt: this.#openedAt }) };
    },
    note: (text) => this.#notes.add(text),
    mismatch: (mismatch) => this.#mismatches.set(mismatch.job.id + mismatch.message, mismatch),
  };

  #pendingReason(): string | undefined {
    return this.#order.pendingInput && `${this.#order.pendingInput} will be made first`;
  }

  /** Jobs come in an order in which they could run one by one; each starts as soon as its inputs are known. */
  async #runJobs({ jobs, width }: Plan): Promise<void> {
    const { command, waiting, observer } = this.#order;
    const makers = new Map(jobs.flatMap((job, index) => tempsMadeBy(job).map((temp) => [temp, index])));
    const remaining = remainingPaths(
      jobs.map((job) => ({
        after: [...new Set(tempsReadBy(job).flatMap((temp) => makers.get(temp) ?? []))],
        cost: this.#cost(nameOf(job), job.effort),
      })),
    );
    const common = {
      command,
      waiting,
      limit: width && width > 0 ? (await import('p-limit')).default(Math.ceil(width)) : undefined,
      relocation: this.#stages.findLast((plan) => plan.relocation)?.relocation,
      temps: this.#temps,
      history: this.#history,
      after: this.#after(),
      pendingInput: this.#pendingReason(),
      observer: this.#observer,
    };
    observer.planned(jobs.length);
    const settling: Promise<Result | undefined>[] = [];
    for (const [index, job] of jobs.entries()) {
      const order: JobOrder = {
        ...common,
        priority: this.#order.remaining + (remaining[index] ?? 0) + this.#cost(nameOf(job), job.effort),
        makerOf: (temp) => ((makers.get(temp) ?? index) < index ? settling[makers.get(temp) ?? 0] : undefined),
      };
      settling.push(
        settleJob(this.#context, order, job).then((result) => {
          if (result?.ok === false) observer.failed();
          return result;
        }),
      );
    }

    // In the plan's order, so that the first failure is the one that the plain command would end with.
    for (const result of await allOrFirstError(settling)) {
      if (!result) continue;
      const { job, ok, exitStatus, stdout, stderr, event } = result;
      this.#printed.push({ stdout, stderr, arch: job.arch, failed: !ok });
      if (!ok) this.#failure ??= { job, exitStatus };
      this.#lastJob = event.id;
    }
  }

  #isReusable(): boolean {
    return (
      this.#stages.every(({ alwaysRuns }) => !alwaysRuns) &&
      this.#attempts.every(({ uncached, uncacheable, changedMidway }) => !uncached && !uncacheable && !changedMidway)
    );
  }

  #after(): string[] {
    return this.#lastJob ? [this.#lastJob] : this.#order.after;
  }

  #cost(name: string, effort = USUAL_EFFORT): number {
    return this.#history[name]?.ms ?? effort;
  }

  #fail(failure: Failure): void {
    this.#failure ??= failure;
    this.#order.observer.failed();
  }

  #record(outputs: string[], { diagnostics, notice }: CommandResult): CommandRecord {
    const { command, recipe } = this.#order;
    const { scope } = this.#context;
    const jobs = this.#stages.flatMap((plan) => plan.jobs);
    // A reader of their own, since the plan's may have seen them as they were before.
    const delivered = newReader(scope);
    delivered.depend(...outputs);
    this.#reader.adopt(delivered.reads());
    return {
      recipe,
      reads: this.#reader.reads(),
      outputs,
      declared: command.outputs.length > 1 ? command.outputs : undefined,
      adopted: this.#adopted.length > 0 ? this.#adopted : undefined,
      executables: outputs.filter((path) => scope.checkout.files.isExecutable(path)),
      diagnostics,
      notice,
      jobs: jobs.length,
      ms: jobs.reduce((sum, job) => sum + this.#cost(nameOf(job), job.effort), 0),
      alwaysRuns:
        this.#attempts.find(({ uncacheable }) => uncacheable)?.uncacheable ??
        this.#stages.find(({ alwaysRuns }) => alwaysRuns)?.alwaysRuns,
    };
  }

  /** Without the jobs that the command no longer has. */
  #ownHistory(): CommandHistory {
    const names = new Set([
      ...this.#stages.flatMap(({ jobs }) => jobs.map(nameOf)),
      ...this.#attempts.flatMap(({ history }) => history?.[0] ?? []),
    ]);
    const jobs = Object.fromEntries(Object.entries(this.#history).filter(([name]) => names.has(name)));
    return { jobs, notes: [...this.#notes] };
  }
}
