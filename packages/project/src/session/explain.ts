import { type Command, CommandGraph, type JobEvent, loadHistory, Problem } from '@offload/core';
import { projectPath } from '../../../plugin/src/paths.ts';
import { suggest } from '../../../plugin/src/suggest.ts';
import type { BuildOptions, Edition } from './options.ts';
import { Session } from './session.ts';

export interface PastJob {
  step: string;
  arch?: string | undefined;
  reason: string;
}

/** What is known of one command, without running it. */
export interface CommandSurvey extends Pick<Command, 'target' | 'source' | 'step'> {
  output: string;
  /** Why it will be opened; nothing if it is up to date. */
  due: string | undefined;
  jobs: JobEvent[];
  /** The jobs that ran when it last ran any. */
  lastRan: PastJob[];
  /** Why rewrites are off, or why it runs as a plain command. */
  notes: string[];
}

/** Surveys the commands of some targets, or else those that compile, make or read some files. */
export async function surveyProject(options: BuildOptions, edition: Edition): Promise<CommandSurvey[]> {
  const jobs: JobEvent[] = [];
  const onEvent: BuildOptions['onEvent'] = (event) =>
    event.type === 'job' ? jobs.push(event) : options.onEvent?.(event);
  const session = new Session({ ...options, targets: [], dryRun: true, keepGoing: true, onEvent }, edition);
  const { workspace } = session;
  let unlock: (() => void) | undefined;
  try {
    const reader = workspace.reader();
    const loaded = await session.loadConfig(reader);
    const configFiles = workspace.validator.paths(reader.reads()).filter((path) => workspace.files.isFile(path));
    const subjects = options.targets ?? [];
    const names = Object.keys(loaded.config.targets);
    const files = subjects.filter((subject) => !names.includes(subject));
    if (files.length === 0) session.selection.targets = subjects;
    unlock = await session.enter(loaded);
    const graph = new CommandGraph(workspace, (await session.plan(loaded, reader)).commands);

    const concerns = (command: Command, file: string): boolean => {
      const path = projectPath(workspace.root, file);
      return (
        configFiles.includes(path) ||
        command.source === path ||
        command.outputs.includes(path) ||
        workspace.validator.paths(graph.record(command)?.reads ?? []).includes(path)
      );
    };
    const unknown = files.find((file) => !graph.commands.some((command) => concerns(command, file)));
    if (unknown !== undefined) {
      const fix = suggest(unknown, [...names, ...graph.commands.flatMap(({ source }) => source ?? [])]);
      throw new Problem(`"${unknown}" is neither a target nor a file that the build knows`, { fix });
    }

    const surveys = new Map<Command, CommandSurvey>();
    const build = session.newBuild(graph, {
      reopen: true,
      onOpened(command, { notes, notice }) {
        const { target, source, step, outputs } = command;
        const waitsFor = graph.needed(command).find((maker) => surveys.get(maker)?.due);
        const due = graph.whyOpen(command) ?? (waitsFor && `${waitsFor.outputs[0]} will be made first`);
        const lastRan = lastRuns(workspace.stateDir ?? '', command);
        surveys.set(command, {
          target,
          source,
          step,
          output: outputs[0],
          due,
          jobs: [],
          lastRan,
          notes: notice ? [notice, ...notes] : notes,
        });
      },
    });
    await build.run();
    const byOutput = new Map([...surveys.values()].map((survey) => [survey.output, survey]));
    for (const job of inSteadyOrder(jobs)) byOutput.get(job.id.slice(0, job.id.lastIndexOf(': ')))?.jobs.push(job);
    const wanted = (command: Command): boolean =>
      files.length === 0 || subjects.includes(command.target) || files.some((file) => concerns(command, file));
    return graph.commands.filter(wanted).flatMap((command) => surveys.get(command) ?? []);
  } finally {
    unlock?.();
    await session.close();
  }
}

/** Each after those that it waits for, and otherwise by id. Their events come in the order in which they happen to end. */
function inSteadyOrder(jobs: readonly JobEvent[]): JobEvent[] {
  const depths = new Map<string, number>();
  for (const { id, after } of jobs)
    depths.set(id, 1 + after.reduce((most, other) => Math.max(most, depths.get(other) ?? 0), 0));
  return jobs.toSorted((a, b) => (depths.get(a.id) ?? 0) - (depths.get(b.id) ?? 0) || (a.id < b.id ? -1 : 1));
}

function lastRuns(stateDir: string, command: Command): PastJob[] {
  const jobs = Object.values(loadHistory(stateDir, command.outputs[0]).jobs);
  const latest = Math.max(...jobs.map(({ ranAt = 0 }) => ranAt));
  return jobs.flatMap(({ step, arch, reason, ranAt }) => (reason && ranAt === latest ? { step, arch, reason } : []));
}
