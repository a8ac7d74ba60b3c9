import { buildFor, type LoadedConfig, listed, Problem, suggest } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { checkArguments } from '../caller.ts';
import { handOver } from '../hand-over.ts';
import { interruption } from '../interrupt.ts';
import { BUILD_OPTIONS, buildOptionsFrom, EXIT_STATUS, reporterFor } from './build.ts';

export const runCommand: Subcommand = {
  usage: 'TARGET [-- ARGS]',
  summary: 'Build a program, and run it',
  options: BUILD_OPTIONS,
  examples: ['offload run app', 'offload run app --profile debug -- --size 1024'],
  async run(args) {
    const [named, extra] = args.words.slice(0, args.words.length - args.rest.length);
    if (extra !== undefined)
      throw new Problem(`offload run takes one target, but got "${extra}" too`, {
        fix: `The program's arguments follow --, as in: offload run ${named} -- ${extra}`,
      });
    checkArguments(args.rest);
    const { signal, release } = interruption();
    const { status, targets } = await buildFor(
      { choose: (loaded) => [programIn(loaded, named)] },
      { ...buildOptionsFrom(args), onEvent: await reporterFor(args), signal },
    );
    if (signal.aborted) return EXIT_STATUS.interrupted;
    release();
    return status === 'built' ? handOver([targets.at(-1)?.outputs[0] ?? '', ...args.rest]) : EXIT_STATUS[status];
  },
};

/** The one that is named, or else the only one that is no test. */
function programIn({ config: { targets } }: LoadedConfig, named: string | undefined): string {
  const programs = Object.entries(targets).flatMap(([name, target]) =>
    target.kind === 'executable' ? { name, isTest: Boolean(target.test) } : [],
  );
  const names = programs.map(({ name }) => name);
  const [only, other] = programs.filter(({ isTest }) => !isTest);
  const chosen = named ?? (other ? undefined : only?.name);
  if (chosen !== undefined && names.includes(chosen)) return chosen;
  if (names.length === 0)
    throw new Problem('the config has no program to run', { fix: "Add a target with kind: 'executable'." });
  if (chosen === undefined) throw new Problem('offload run needs a target', { fix: `Pick from: ${listed(names)}.` });
  const kind = Object.hasOwn(targets, chosen) ? targets[chosen]?.kind : undefined;
  throw new Problem(
    kind ? `${chosen} is of the kind ${kind}, but only an executable can be run` : `unknown target "${chosen}"`,
    {
      fix: kind ? `Pick from: ${listed(names)}.` : suggest(chosen, names),
    },
  );
}
