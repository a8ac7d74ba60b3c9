import { setMaxListeners } from 'node:events';
import { Aids } from './aids.ts';
import { type CommandResult, CommandRun } from './command-run.ts';
import { withoutColor } from './diagnostics.ts';
import { type Digest, digestOfJson } from './digest.ts';
import { errorCode } from './disk.ts';
import type { JobCounts, JobEvent } from './events.ts';
import type { Command } from './graph.ts';
import { messageOf } from './problem.ts';
import { describeChange } from './reason.ts';
import { schedule } from './scheduler.ts';
import type { CommandRecord } from './state.ts';
import type { Workspace } from './workspace.ts';

export interface BuildOptions {
  /** A private folder for intermediates. */
  scratchDir: string;
  keepGoing?: boolean;
  dryRun?: boolean;
  /** Runs the jobs that would have been hits, and reports those whose result differs. */
  verify?: boolean;
  /** Opens every command, also those that are up to date. */
  reopen?: boolean;
  /** Another build tool decides what is out of date, so nothing is kept about commands. */
  launcher?: boolean;
}

/** Enough open commands to keep every slot fed, and few enough that a huge build stays small. */
const OPEN_PER_SLOT = 8;
/** What to expect of a command that never ran. */
const FIRST_GUESS = { ms: 1000, msPerByte: 0.1 };

/** One run over a graph of commands. */
export class Build {
  readonly workspace: Workspace;
  readonly options: BuildOptions;
  readonly aids: Aids;
  readonly counts: JobCounts = { ran: 0, cached: 0, upToDate: 0, failed: 0, planned: 0, mismatched: 0 };
  /** How the first failed command ended. */
  failure: CommandResult['failure'];
  readonly #commands: readonly Command[];
  readonly #makers = new Map<string, Command>();
  /** In a dry run, the commands that would have been built. */
  readonly #pending = new Set<Command>();
  readonly #lastJobs = new Map<Command, string>();
  /** For each open command: gives up its waiting jobs, and kills its running ones. */
  readonly #open = new Map<Command, { waiting: AbortController; running: AbortController }>();
  readonly #said = new Set<string>();
  readonly #stop = new AbortController();

  constructor(workspace: Workspace, commands: readonly Command[], options: BuildOptions) {
    this.workspace = workspace;
    this.options = options;
    this.aids = new Aids(workspace, options.verify === true || !workspace.store);
    this.#commands = commands;
    for (const command of commands) for (const output of command.outputs) this.#makers.set(output, command);
  }

  /** True if every command is now up to date. */
  async run(): Promise<boolean> {
    const { workspace } = this;
    const indexes = new Map(this.#commands.map((command, index) => [command, index]));
    const tasks = this.#commands.map((command) => ({
      after: this.#needed(command).flatMap((maker) => indexes.get(maker) ?? []),
      cost: this.#cost(command),
    }));
    const interrupt = (): void => this.#halt();
    workspace.signal?.throwIfAborted();
    workspace.signal?.addEventListener('abort', interrupt);
    try {
      const limits = { width: OPEN_PER_SLOT * workspace.jobs, signal: this.#stop.signal };
      const ok = await schedule(tasks, limits, (index, remaining) =>
        this.#settle(this.#commands[index] as Command, remaining),
      );
      return ok && this.counts.mismatched === 0;
    } finally {
      workspace.signal?.removeEventListener('abort', interrupt);
    }
  }

  /** Ends an open command's jobs. Those that had finished stay in the cache. */
  cancel(command: Command): void {
    this.#open.get(command)?.waiting.abort();
    this.#open.get(command)?.running.abort();
  }

  report(event: JobEvent): void {
    this.counts[event.status]++;
    this.workspace.emit({ ...event, ms: Math.round(event.ms) });
  }

  /** For a dry run: work whose jobs can't be listed yet. Gives its id. */
  reportUnplanned({ outputs, target, source, step }: Command, reason: string, after: string[]): string {
    this.report({ type: 'job', id: outputs[0], target, source, step, status: 'planned', reason, ms: 0, after });
    return outputs[0];
  }

  /** Why a command must be opened; nothing if it is up to date. */
  whyOpen(command: Command, recipe = this.#recipe(command)): string | undefined {
    const record = this.#recordOf(command);
    if (!record) return 'it has not been built here';
    if (record.volatile) return record.volatile;
    if (record.recipe !== recipe) return 'its command changed';
    const disabled = record.executables.find((path) => !this.workspace.files.isExecutable(path));
    const change = this.workspace.validator.firstChange(record.reads);
    return change ? describeChange(change) : disabled && `${disabled} is no longer executable`;
  }

  #recordOf(command: Command): CommandRecord | undefined {
    return this.workspace.commands.get(command.outputs[0]);
  }

  #needed(command: Command): Command[] {
    return [...new Set(command.needs.flatMap((path) => this.#makers.get(path) ?? []))];
  }

  #salt(command: Command): string {
    const salts = this.#needed(command).map((maker) => this.#recordOf(maker)?.salt);
    return salts.some(Boolean) ? digestOfJson(salts) : '';
  }

  #recipe(command: Command): Digest {
    return digestOfJson([this.workspace.version, command.recipe, this.#salt(command)]);
  }

  #cost(command: Command): number {
    const size = (): number => (command.source ? this.workspace.files.size(command.source) : 0);
    return this.#recordOf(command)?.ms ?? FIRST_GUESS.ms + FIRST_GUESS.msPerByte * size();
  }

  async #settle(command: Command, remaining: number): Promise<boolean> {
    const { workspace, options } = this;
    const recipe = this.#recipe(command);
    const needed = this.#needed(command);
    const pendingInput = needed.find((maker) => this.#pending.has(maker))?.outputs[0];
    const last = this.#recordOf(command);
    if (last && !options.reopen && pendingInput === undefined && !this.whyOpen(command, recipe)) {
      this.counts.upToDate += last.jobs;
      this.#say(command, last);
      return true;
    }

    const after = needed.flatMap((maker) => this.#lastJobs.get(maker) ?? []);
    if (options.dryRun) this.#pending.add(command);
    if (options.dryRun && !command.needs.every((path) => workspace.files.exists(path))) {
      this.#lastJobs.set(command, this.reportUnplanned(command, `${pendingInput} will be made first`, after));
      return true;
    }

    const [waiting, running] = [new AbortController(), new AbortController()];
    setMaxListeners(0, waiting.signal, running.signal);
    this.#open.set(command, { waiting, running });
    try {
      const result = await new CommandRun(this, {
        command,
        recipe,
        remaining,
        after,
        pendingInput,
        salt: this.#salt(command),
        waiting: waiting.signal,
        running: running.signal,
        onFailure: () => this.#windDown(command),
      }).run();
      return this.#conclude(command, result);
    } catch (error) {
      if (!waiting.signal.aborted) this.#stumble(command, error);
      return false;
    } finally {
      this.#open.delete(command);
    }
  }

  #conclude(command: Command, result: CommandResult): boolean {
    if (result.lastJob) this.#lastJobs.set(command, result.lastJob);
    if (result.record && !this.options.launcher) {
      this.workspace.commands.set(command.outputs[0], result.record);
      this.workspace.commandsChanged = true;
    }
    this.failure ??= result.failure;
    this.#say(command, result);
    return result.status !== 'failed';
  }

  /** A full disk fails one command like a compile error does. Anything else ends the build. */
  #stumble(command: Command, error: unknown): void {
    if (!(error instanceof Error && 'syscall' in error)) {
      this.#halt();
      throw error;
    }
    const fix = errorCode(error) === 'ENOSPC' ? 'Free some space on that disk.' : undefined;
    this.workspace.emit({ type: 'error', message: `can't build ${command.outputs[0]}: ${messageOf(error)}`, fix });
    this.#windDown(command);
  }

  #halt(): void {
    this.#stop.abort();
    for (const command of this.#open.keys()) this.cancel(command);
  }

  /** After a failure, running jobs finish and are kept. The failed command's own go on, to tell which archs fail. */
  #windDown(failed: Command): void {
    if (this.options.keepGoing || this.#stop.signal.aborted) return;
    this.#stop.abort();
    for (const [command, { waiting }] of this.#open) if (command !== failed) waiting.abort();
  }

  #say({ target, source }: Command, { diagnostics, notice }: Pick<CommandResult, 'diagnostics' | 'notice'>): void {
    if (notice) this.workspace.emit({ type: 'notice', message: `${source ?? target}: ${notice}` });
    const earlier = new Set(diagnostics.map(({ colored }) => colored).filter((text) => this.#said.has(text)));
    for (const diagnostic of diagnostics) {
      // The driver says the same of a flag for every source.
      if (earlier.has(diagnostic.colored) && diagnostic.stream === 'stderr') continue;
      this.#said.add(diagnostic.colored);
      this.workspace.emit({
        type: 'diagnostic',
        ...diagnostic,
        text: withoutColor(diagnostic.colored),
        target,
        source,
      });
    }
  }
}
