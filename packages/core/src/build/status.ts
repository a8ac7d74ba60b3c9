import type { CommandGraph } from './command-graph.ts';
import type { Diagnostic } from '../model/diagnostics.ts';
import { withoutColor } from '../model/diagnostics.ts';
import type { JobCounts, JobEvent } from '../model/events.ts';
import { Forecast } from './estimate.ts';
import type { Command } from '../model/graph.ts';

export function noJobs(): JobCounts {
  return { ran: 0, remoteRuns: 0, cached: 0, remoteHits: 0, upToDate: 0, failed: 0, planned: 0, mismatched: 0 };
}

export function counterFor({ status, remote }: Pick<JobEvent, 'status' | 'remote'>): keyof JobCounts {
  return !remote ? status : status === 'ran' ? 'remoteRuns' : 'remoteHits';
}

/** Counts what a build does, and turns it into events. */
export class Tally {
  readonly counts: JobCounts;
  readonly #graph: CommandGraph;
  readonly #start = performance.now();
  readonly #said = new Set<string>();
  readonly #planned = new Map<Command, number>();
  readonly #ended = new Set<Command>();
  /** Made when the first job has run, so that neither a no-op nor that job waits for it. */
  #forecast: Forecast | undefined;

  constructor(graph: CommandGraph, counts = noJobs()) {
    this.#graph = graph;
    this.counts = counts;
  }

  planned(command: Command, jobs: number): void {
    this.#planned.set(command, jobs);
    this.#forecast?.planned(command, jobs);
  }

  job(command: Command, event: JobEvent): void {
    const { workspace } = this.#graph;
    this.counts[counterFor(event)]++;
    workspace.emit({ ...event, ms: Math.round(event.ms) });
    if (event.status === 'ran') this.#forecast ??= this.#foresee();
    this.#forecast?.jobEnded(command);
    if (event.status === 'ran' && this.#forecast) workspace.emit(this.#forecast.event());
    if (!this.#forecast) this.#planned.set(command, (this.#planned.get(command) ?? 1) - 1);
  }

  ended(command: Command, { diagnostics, notice }: { diagnostics: Diagnostic[]; notice?: string | undefined }): void {
    const { workspace } = this.#graph;
    const { target, source } = command;
    this.#ended.add(command);
    this.#forecast?.ended(command);
    if (notice) workspace.emit({ type: 'notice', message: `${source ?? target}: ${notice}` });
    for (const diagnostic of diagnostics) {
      // The driver says the same of a flag for every source.
      if (diagnostic.stream === 'stderr' && this.#said.has(diagnostic.colored)) continue;
      this.#said.add(diagnostic.colored);
      workspace.emit({ type: 'diagnostic', ...diagnostic, text: withoutColor(diagnostic.colored), target, source });
    }
  }

  #foresee(): Forecast {
    const graph = this.#graph;
    const due = new Set<Command>();
    for (const command of graph.commands) {
      if (this.#ended.has(command)) continue;
      if (this.#planned.has(command) || graph.needed(command).some((maker) => due.has(maker)) || graph.whyOpen(command))
        due.add(command);
    }
    // A command that joins others is mostly one job.
    const jobs = (command: Command): number | undefined =>
      this.#planned.get(command) ?? graph.record(command)?.jobs ?? (command.source ? undefined : 1);
    return new Forecast(
      this.#start,
      [...due].map((command) => [command, { cost: graph.cost(command), jobs: jobs(command) }]),
    );
  }
}
