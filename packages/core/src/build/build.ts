import { setMaxListeners } from 'node:events';
import { Aids } from './aids.ts';
import type { CommandGraph } from './command-graph.ts';
import { type CommandResult, CommandRun } from './command-run.ts';
import { errorCode } from '../disk/atomic.ts';
import type { JobCounts } from '../model/events.ts';
import type { Command } from '../model/graph.ts';
import { messageOf } from '../model/problem.ts';
import { schedule } from '../run/scheduler.ts';
import { Tally } from './status.ts';
import type { Workspace } from './checkout.ts';

export interface BuildOptions {
  /** A private folder for intermediates. */
  scratchDir: string;
  keepGoing?: boolean;
  dryRun?: boolean;
  /** Runs the jobs that would have been hits, and reports those whose result differs. */
  verify?: boolean;
  /** Opens every command and remakes the aids that they need, also those that are up to date. */
  reopen?: boolean;
  /** Another build tool decides what is out of date, so nothing is kept about commands. */
  launcher?: boolean;
  /** Sources whose jobs go before all others. */
  urgent?: ReadonlySet<string>;
  /** Those of a build that this one takes over from. */
  counts?: JobCounts;
  /** Told of each command that was opened. */
  onOpened?(command: Command, result: CommandResult): void;
}

/** Enough open commands to keep every slot fed, and few enough that a huge build stays small. */
const OPEN_PER_SLOT = 8;
const URGENT = 1e12;

/** One run over a graph of commands. */
export class Build {
  readonly workspace: Workspace;
  readonly options: BuildOptions;
  readonly aids: Aids;
  readonly tally: Tally;
  /** How the first failed command ended. */
  failure: CommandResult['failure'];
  readonly #graph: CommandGraph;
  /** In a dry run, the commands that would have been built. */
  readonly #pending = new Set<Command>();
  readonly #lastJobs = new Map<Command, string>();
  /** For each open command, what gives up its waiting jobs. */
  readonly #open = new Map<Command, AbortController>();
  readonly #stop = new AbortController();
  #superseded = false;

  constructor(graph: CommandGraph, options: BuildOptions) {
    this.workspace = graph.workspace;
    this.options = options;
    this.aids = new Aids(this.workspace, options.reopen === true);
    this.tally = new Tally(graph, options.counts);
    this.#graph = graph;
  }

  /** True if every command is now up to date. */
  async run(): Promise<boolean> {
    const { workspace } = this;
    const { commands, edges } = this.#graph;
    const boost = ({ source }: Command): number =>
      source !== undefined && this.options.urgent?.has(source) ? URGENT : 0;
    const tasks = commands.map((command, index) => ({
      after: edges[index] ?? [],
      cost: this.#graph.cost(command) + boost(command),
    }));
    const interrupt = (): void => this.#halt();
    workspace.signal?.throwIfAborted();
    workspace.signal?.addEventListener('abort', interrupt);
    try {
      const limits = {
        width: OPEN_PER_SLOT * workspace.jobs + (workspace.workers?.executor.concurrency ?? 0),
        signal: this.#stop.signal,
      };
      const ok = await schedule(tasks, limits, (index, remaining) => {
        const command = commands[index] as Command;
        return this.#settle(command, remaining + boost(command));
      });
      return ok && this.tally.counts.mismatched === 0;
    } finally {
      workspace.signal?.removeEventListener('abort', interrupt);
    }
  }

  /** Starts nothing more, and says nothing more: a newer build takes over. Running jobs go on, and it gets their results. */
  supersede(): void {
    this.#superseded = true;
    this.#windDown();
  }

  async #settle(command: Command, remaining: number): Promise<boolean> {
    const { workspace, options } = this;
    const graph = this.#graph;
    const name = command.outputs[0];
    while (workspace.openCommands.has(name)) await workspace.openCommands.get(name);

    const needed = graph.needed(command);
    const pendingInput = needed.find((maker) => this.#pending.has(maker))?.outputs[0];
    const isDue = pendingInput !== undefined || graph.whyOpen(command) !== undefined;
    const last = graph.record(command);
    if (last && !isDue && !options.reopen) {
      this.tally.counts.upToDate += last.jobs;
      this.tally.ended(command, last);
      return true;
    }
    if (this.#stop.signal.aborted) return false;
    if (options.dryRun && isDue) this.#pending.add(command);

    const waiting = new AbortController();
    setMaxListeners(0, waiting.signal);
    const running = new CommandRun(this, {
      command,
      remaining,
      pendingInput,
      recipe: graph.recipe(command),
      salt: graph.salt(command),
      after: needed.flatMap((maker) => this.#lastJobs.get(maker) ?? []),
      waiting: waiting.signal,
      onFailure: () => this.#fail(command),
    })
      .run()
      .then((result) => this.#conclude(command, result));
    this.#open.set(command, waiting);
    workspace.openCommands.set(name, Promise.allSettled([running]));
    try {
      return await running;
    } catch (error) {
      if (!waiting.signal.aborted) this.#stumble(command, error);
      return false;
    } finally {
      this.#open.delete(command);
      workspace.openCommands.delete(name);
    }
  }

  #conclude(command: Command, result: CommandResult): boolean {
    if (result.lastJob) this.#lastJobs.set(command, result.lastJob);
    if (result.record && !this.options.launcher) {
      this.workspace.commands.set(command.outputs[0], result.record);
      this.workspace.commandsChanged = true;
    }
    this.failure ??= result.failure;
    this.options.onOpened?.(command, result);
    if (!this.#superseded) this.tally.ended(command, result);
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
    this.#fail(command);
  }

  /** After a failure, running jobs finish and are kept. The failed command's own go on, to tell which archs fail. */
  #fail(command: Command): void {
    if (!this.options.keepGoing && !this.#stop.signal.aborted) this.#windDown(command);
  }

  #halt(): void {
    this.#windDown();
    this.workspace.cancelJobs();
  }

  #windDown(spared?: Command): void {
    this.#stop.abort();
    for (const [command, waiting] of this.#open) if (command !== spared) waiting.abort();
  }
}
