import type { Build } from './build.ts';
import { type Diagnostic, foldDiagnostics, type Printed } from '../model/diagnostics.ts';
import { shortName } from '../disk/digest.ts';
import { moveAtomically, under } from '../disk/atomic.ts';
import { tempsMadeBy, writtenTemp } from '../run/execute.ts';
import { type Command, type Hooks, type Job, nameOf, type Plan, tempsReadBy } from '../model/graph.ts';
import { FOLLOWS } from './reason.ts';
import { allOrFirstError, type JobResult, jobId, type OpenCommand, Rebuilder, RerunFailed } from './job-run.ts';
import type { Blob } from '../disk/record.ts';
import { remainingPaths } from '../run/scheduler.ts';
import { type CommandRecord, loadHistory, saveHistory } from '../store/state.ts';
import { Temps } from './temps.ts';

export interface CommandOrder {
  command: Command;
  recipe: string;
  salt: string;
  /** The cost of what must still run after it. */
  remaining: number;
  /** The ids of the last jobs of the commands that it needs. */
  after: string[];
  /** In a dry run, something that it needs and that would be made first. */
  pendingInput?: string | undefined;
  waiting: AbortSignal;
  onFailure(): void;
}

export interface CommandResult {
  status: 'built' | 'failed' | 'planned';
  diagnostics: Diagnostic[];
  notice?: string | undefined;
  record?: CommandRecord;
  /** The first job that failed, or none if the planning tool refused. */
  failure?: { job?: Job; exitStatus: number };
  lastJob?: string;
  /** Which rewrites were left off, and why. */
  notes: string[];
}

const USUAL_EFFORT = 30;

/** Opens one out-of-date command: plans it, settles its jobs, and puts its outputs in place. */
export class CommandRun {
  readonly #build: Build;
  readonly #order: CommandOrder;
  readonly #open: OpenCommand;
  readonly #stages: Plan[] = [];
  readonly #printed: Printed[] = [];
  readonly #result: CommandResult = { status: 'built', diagnostics: [], notes: [] };
  #delivered: string[] = [];

  constructor(build: Build, order: CommandOrder) {
    const { workspace, options } = build;
    const { command, salt, waiting } = order;
    const history =
      workspace.stateDir && !options.launcher ? loadHistory(workspace.stateDir, command.outputs[0]) : undefined;
    const temps = new Temps(`${options.scratchDir}/${shortName(command.outputs[0])}`);
    this.#build = build;
    this.#order = order;
    this.#open = {
      command,
      temps,
      salt,
      waiting,
      openedAt: Date.now(),
      reader: workspace.reader(),
      history: history ?? { jobs: {} },
    };
  }

  async run(): Promise<CommandResult> {
    const result = this.#result;
    try {
      await this.#runStages();
      if (result.status === 'built' && !this.#build.options.dryRun) await this.#deliver();
    } catch (error) {
      if (!(error instanceof RerunFailed)) throw error;
      this.#printed.push({ failed: true, stdout: '', stderr: error.message });
      this.#fail({ exitStatus: 1 });
    } finally {
      this.#open.temps.remove();
    }
    result.diagnostics = foldDiagnostics(this.#printed);
    result.notice = this.#stages.find((plan) => plan.notice)?.notice;
    result.notes = this.#stages.flatMap((plan) => plan.notes ?? []);
    if (this.#build.options.dryRun) return result;
    if (result.status === 'built') result.record = this.#record();
    this.#saveHistory();
    return result;
  }

  async #runStages(): Promise<void> {
    const { command, reader, temps } = this.#open;
    const { workspace, options } = this.#build;
    if (options.dryRun && !command.needs.every((path) => workspace.files.exists(path))) return this.#reportUnplanned();
    for (let plan = await command.plan(reader); ; plan = await plan.next(reader, (name) => temps.place(name))) {
      this.#stages.push(plan);
      this.#printed.push({ failed: plan.refused !== undefined, stdout: '', stderr: plan.stderr ?? '' });
      if (plan.refused !== undefined) return this.#fail({ exitStatus: plan.refused });
      await this.#runJobs(plan);
      if (!plan.next || this.#result.status === 'failed') return;
      if (options.dryRun) return this.#reportUnplanned();
    }
  }

  /** For a dry run: one event stands for the jobs that can't be listed yet. */
  #reportUnplanned(): void {
    const { command } = this.#open;
    const { target, source, step } = command;
    const id = `${command.outputs[0]}: ${step}`;
    const reason = this.#pendingReason() ?? 'it is planned once its inputs exist';
    this.#build.tally.job(command, {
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
    Object.assign(this.#result, { status: 'planned', lastJob: id });
  }

  #pendingReason(): string | undefined {
    return this.#order.pendingInput && `${this.#order.pendingInput} will be made first`;
  }

  /** Jobs come in an order in which they could run one by one; each starts as soon as its inputs are known. */
  async #runJobs({ jobs }: Plan): Promise<void> {
    const { command } = this.#open;
    const hooks: Hooks = Object.assign({}, ...this.#stages);
    const makers = new Map(jobs.flatMap((job, index) => tempsMadeBy(job).map((temp) => [temp, index])));
    const tasks = jobs.map((job) => ({
      after: [...new Set(tempsReadBy(job).flatMap((temp) => makers.get(temp) ?? []))],
      cost: this.#cost(job),
    }));
    const remaining = remainingPaths(tasks);
    const ids = jobs.map((job) => jobId(command, job));
    const earlier = this.#after();
    this.#build.tally.planned(command, jobs.length);
    const settling: Promise<JobResult | undefined>[] = [];

    const settle = async (job: Job, index: number): Promise<JobResult | undefined> => {
      const makers = tasks[index]?.after ?? [];
      const inputs = await allOrFirstError(makers.map(async (maker) => settling[maker]));
      if (inputs.some((input) => !input || input.status === 'failed')) return undefined;
      const follows = inputs.some((input) => input?.status === 'planned');
      const result = await new Rebuilder(this.#build, this.#open, {
        job,
        hooks,
        priority: this.#order.remaining + (remaining[index] ?? 0) + this.#cost(job),
        after: makers.length > 0 ? makers.flatMap((maker) => ids[maker] ?? []) : earlier,
        pendingInput: follows ? FOLLOWS.pending : this.#pendingReason(),
      }).result();
      if (result.status === 'failed') this.#fail({ job, exitStatus: result.exitStatus });
      if (result.status === 'planned' && this.#result.status === 'built') this.#result.status = 'planned';
      return result;
    };
    for (const [index, job] of jobs.entries()) settling.push(settle(job, index));

    for (const result of await allOrFirstError(settling)) {
      if (result) this.#printed.push({ ...result, failed: result.status === 'failed' });
    }
    this.#result.lastJob = ids.at(-1) ?? this.#result.lastJob;
  }

  #after(): string[] {
    return this.#result.lastJob ? [this.#result.lastJob] : this.#order.after;
  }

  #cost(job: Job): number {
    return this.#open.history.jobs[nameOf(job)]?.ms ?? job.effort ?? USUAL_EFFORT;
  }

  #fail(failure: NonNullable<CommandResult['failure']>): void {
    this.#result.status = 'failed';
    this.#result.failure ??= failure;
    this.#order.onFailure();
  }

  async #deliver(): Promise<void> {
    const { workspace, options } = this.#build;
    const { temps, reader } = this.#open;
    const deliveries = this.#stages.flatMap(({ deliver = {}, write = {}, jobs }) => {
      for (const [path, text] of Object.entries(write)) temps.give(writtenTemp(path), text);
      const written = [...Object.keys(write), ...jobs.flatMap((job) => job.writes ?? [])];
      return [...Object.entries(deliver), ...written.map((path): [string, string] => [writtenTemp(path), path])];
    });
    const isInPlace = ({ digest, executable }: Blob, path: string): boolean =>
      workspace.files.fact(path) === digest && workspace.files.isExecutable(path) === executable;
    // A launcher's caller goes by mtimes, so it gets a new file every time.
    const due = deliveries.filter(([temp, path]) => options.launcher || !isInPlace(temps.get(temp).blob, path));
    await allOrFirstError(due.map(([temp]) => temps.place(temp)));
    workspace.signal?.throwIfAborted();
    for (const [temp, path] of due) {
      moveAtomically(`${temps.folder}/${temp}`, under(workspace.root, path));
      workspace.files.wrote(path, temps.get(temp).blob.digest);
    }
    const sideFiles = this.#stages.flatMap((plan) => plan.sideFiles ?? []);
    for (const path of sideFiles) workspace.files.forget(path);
    this.#delivered = [...deliveries.map(([, path]) => path), ...sideFiles];
    const outputs = workspace.reader();
    outputs.depend(...this.#delivered);
    reader.adopt(outputs.reads());
  }

  #record(): CommandRecord {
    const { command, temps, reader, volatile } = this.#open;
    const jobs = this.#stages.flatMap((plan) => plan.jobs);
    return {
      recipe: this.#order.recipe,
      reads: reader.reads(),
      outputs: this.#delivered,
      declared: command.outputs.length > 1 ? command.outputs : undefined,
      executables: this.#delivered.filter((path) => this.#build.workspace.files.isExecutable(path)),
      diagnostics: this.#result.diagnostics,
      notice: this.#result.notice,
      salt: this.#stages
        .flatMap(({ deliver = {} }) => Object.keys(deliver).map((temp) => temps.get(temp).salt))
        .join(''),
      aids: [...new Set(jobs.flatMap((job) => this.#build.aids.namesFor(job)))],
      jobs: jobs.length,
      ms: jobs.reduce((sum, job) => sum + this.#cost(job), 0),
      volatile: volatile ?? this.#stages.find((plan) => plan.volatile)?.volatile,
    };
  }

  #saveHistory(): void {
    const { workspace, options } = this.#build;
    const { command, history } = this.#open;
    if (!workspace.stateDir || options.launcher) return;
    const withFallbacks = (job: Job): Job[] => [job, ...(job.fallback ? withFallbacks(job.fallback.job) : [])];
    const names = new Set(this.#stages.flatMap((plan) => plan.jobs.flatMap(withFallbacks).map(nameOf)));
    saveHistory(workspace.stateDir, command.outputs[0], {
      jobs: Object.fromEntries(Object.entries(history.jobs).filter(([name]) => names.has(name))),
    });
  }
}
