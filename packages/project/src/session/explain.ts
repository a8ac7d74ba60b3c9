import { type Command, CommandGraph, type CommandHistory, type JobEvent, Problem } from '@offload/core';
import { projectPath, suggest } from '@offload/plugin';
import type { BuildOptions, BuiltIns } from './options.ts';
import { type Session, withSession } from './session.ts';

export interface PastJob {
  step: string;
  arch?: string | undefined;
  subject?: string | undefined;
  reason: string;
}

/** What is known of one command, without running it. */
export interface CommandExplanation extends Pick<Command, 'target' | 'source' | 'step'> {
  output: string;
  /** Why it will be opened; nothing if it is up to date. */
  due: string | undefined;
  jobs: JobEvent[];
  /** The jobs that ran when it last ran any. */
  lastRan: PastJob[];
  /** Why rewrites are off, or why it runs as a plain command. */
  notes: string[];
}

/** Explains the commands of some targets, or else those that compile, make or read some files. */
export function explainProject(options: BuildOptions, builtIns: BuiltIns): Promise<CommandExplanation[]> {
  const dryRun = { ...options, targets: [], dryRun: true, keepGoing: true };
  return withSession(dryRun, builtIns, (session) => explain(session, options.targets ?? []));
}

async function explain(session: Session, subjects: readonly string[]): Promise<CommandExplanation[]> {
  const { checkout } = session;
  const reader = session.reader();
  const loaded = await session.open(reader);
  const configFiles = checkout.validator.paths(reader.reads()).filter((path) => checkout.files.isFile(path));
  const names = Object.keys(loaded.config.targets);
  const files = subjects.filter((subject) => !names.includes(subject));
  if (files.length === 0) session.selection.targets = subjects;
  const graph = new CommandGraph(checkout, (await session.plan(loaded, reader)).commands);

  const concerns = (command: Command, file: string): boolean => {
    const path = projectPath(checkout.root, file);
    return (
      configFiles.includes(path) ||
      command.source === path ||
      command.outputs.includes(path) ||
      checkout.validator.paths(graph.record(command)?.reads ?? []).includes(path)
    );
  };
  const unknown = files.find((file) => !graph.commands.some((command) => concerns(command, file)));
  if (unknown !== undefined) {
    const fix = suggest(unknown, [...names, ...graph.commands.flatMap(({ source }) => source ?? [])]);
    throw new Problem(`"${unknown}" is neither a target nor a file that the build knows`, { fix });
  }

  const explained = new Map<Command, CommandExplanation>();
  const build = session.newBuild(graph, {
    reopen: true,
    onOpened(command, { notes, notice, jobs }) {
      const { target, source, step, outputs } = command;
      const waitsFor = graph.needed(command).find((maker) => explained.get(maker)?.due);
      const due = graph.whyOpen(command) ?? (waitsFor && `${waitsFor.outputs[0]} will be made first`);
      const history = checkout.log.history(outputs[0]);
      const lastNotes = (!due && history.notes) || [];
      explained.set(command, {
        target,
        source,
        step,
        output: outputs[0],
        due,
        jobs: inSteadyOrder(jobs),
        lastRan: lastRuns(history),
        notes: [...new Set([...(notice ? [notice] : []), ...notes, ...lastNotes])],
      });
    },
  });
  await build.run();
  const wanted = (command: Command): boolean =>
    files.length === 0 || subjects.includes(command.target) || files.some((file) => concerns(command, file));
  return graph.commands.filter(wanted).flatMap((command) => explained.get(command) ?? []);
}

/** Each after those that it waits for, and otherwise by id. Their events come in the order in which they happen to end. */
function inSteadyOrder(jobs: readonly JobEvent[]): JobEvent[] {
  const depths = new Map<string, number>();
  for (const { id, after } of jobs)
    depths.set(id, 1 + after.reduce((most, other) => Math.max(most, depths.get(other) ?? 0), 0));
  return jobs.toSorted((a, b) => (depths.get(a.id) ?? 0) - (depths.get(b.id) ?? 0) || (a.id < b.id ? -1 : 1));
}

function lastRuns(history: CommandHistory): PastJob[] {
  const jobs = Object.values(history.jobs);
  const latest = Math.max(...jobs.map(({ ranAt = 0 }) => ranAt));
  return jobs.flatMap(({ step, arch, subject, reason, ranAt }) =>
    reason && ranAt === latest ? { step, arch, subject, reason } : [],
  );
}
