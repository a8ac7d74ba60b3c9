import { type CommandExplanation, compareArchs, explainCommands, FOLLOWS, type PastJob } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { styleFor } from '../style.ts';
import { printable } from '../wording.ts';
import { buildOptionsFrom, PROJECT_OPTIONS } from './build.ts';

export const explainCommand: Subcommand = {
  usage: '[targets or files]',
  summary: 'Say why each job will run, or last ran',
  options: PROJECT_OPTIONS,
  examples: ['offload explain', 'offload explain src/tile.h'],
  async run(args) {
    const style = styleFor(process.stdout);
    for (const command of await explainCommands(buildOptionsFrom(args))) {
      const [state, ...details] = explain(command).map(printable);
      const title = printable(
        command.source ? `${command.source} (${command.target})` : `${command.step} ${command.target}`,
      );
      process.stdout.write(
        `${style.bold(title)} ${command.due ? style.yellow(state ?? '') : state}\n${details.map((line) => `  ${line}\n`).join('')}`,
      );
    }
    return 0;
  },
};

function explain({ due, jobs, lastRan, notes }: CommandExplanation): string[] {
  const archs = new Set(jobs.map((job) => job.arch));
  if (!due)
    return [
      lastRan.length > 0 ? 'is up to date; it last ran because' : 'is up to date',
      ...reasons(lastRan, archs),
      ...subjects(lastRan, 'ran'),
      ...notes,
    ];
  const planned = jobs.flatMap(({ status, step, arch, subject, reason = '' }) =>
    status === 'planned' ? { step, arch, subject, reason } : [],
  );
  if (planned.length === 0) return ['will be restored from the cache', due, ...notes];
  // For a source that always runs, the jobs know only that they are not cached.
  const unsaid = planned.some(({ reason }) => reason.includes('not in the cache')) ? [due] : [];
  return ['will run because', ...unsaid, ...reasons(planned, archs), ...subjects(planned, 'will run'), ...notes];
}

/** A line for each step that works on only some of the source. */
function subjects(jobs: readonly PastJob[], verb: string): string[] {
  return [...new Set(jobs.flatMap(({ step, subject }) => (subject ? step : [])))].map((step) => {
    const own = jobs.flatMap((job) => (job.step === step && job.subject?.split(', ')) || []);
    return `${step} ${verb} for ${[...new Set(own)].sort().join(', ')}`;
  });
}

/** A line for each reason, with the archs that it holds for, and its steps. Mere consequences come last. */
function reasons(jobs: readonly PastJob[], allArchs: ReadonlySet<string | undefined>): string[] {
  const follows = (reason: string): number => Number(Object.values(FOLLOWS).includes(reason));
  return [...new Set(jobs.map((job) => job.reason))]
    .sort((a, b) => follows(a) - follows(b))
    .map((reason) => {
      const own = jobs.filter((job) => job.reason === reason);
      const archs = [...new Set(own.map((job) => job.arch))];
      const only =
        follows(reason) || archs.length >= allArchs.size
          ? ''
          : `; ${archs
              .map((arch) => arch ?? 'host')
              .sort(compareArchs)
              .join(', ')} only`;
      return `${reason}${only} (${[...new Set(own.map((job) => job.step))].join(', ')})`;
    });
}
