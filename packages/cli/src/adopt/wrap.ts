import { Problem, WRAP_START, watchBuildTool } from '@offload/api/internal';
import type { Arguments } from '../arguments.ts';
import { checkArguments } from '../caller.ts';
import { EXIT_STATUS } from '../commands/build.ts';
import { handOver } from '../hand-over.ts';
import { interruption } from '../interrupt.ts';
import { absoluteBaseDir, absoluteHeaders, launcherVariables } from '../launcher-options.ts';
import { describeEnding, endingOf, startProgram } from '../program.ts';
import { textReporter } from '../reporters/text.ts';
import { type WrappedRun, wrapReporter } from '../reporters/wrapped/reporter.ts';
import { styleFor } from '../style.ts';
import { describeWarning } from '../wording.ts';
import { interception } from './intercept.ts';

export async function wrap(args: Arguments): Promise<number> {
  const argv = args.words;
  if (argv.length === 0)
    throw new Problem('offload wrap needs a command', { fix: 'For example: offload wrap make -j' });
  checkArguments(argv);
  const headers = absoluteHeaders(args);
  const split = headers.find((path) => path.includes(','));
  if (split) throw new Problem(`${split} has a comma, which OFFLOAD_PRECOMPILE can't hold`, { where: '--precompile' });
  const env = {
    ...process.env,
    ...launcherVariables(args),
    ...(headers.length > 0 && { OFFLOAD_PRECOMPILE: headers.join(',') }),
    OFFLOAD_BASE_DIR: absoluteBaseDir(args),
    [WRAP_START]: String(Date.now()),
    ...intercepting(),
  };
  const beginRun = wrapReporter(args, env);
  if (!args.has('watch')) {
    const { variables, finish, discard } = beginRun();
    return handOver(argv, { ...env, ...variables }, (ending, signal) =>
      ending instanceof Error ? discard() : finish(ending === 0, signal),
    );
  }

  const { signal } = interruption();
  const onEvent = await textReporter({ verbose: false, explain: false, dryRun: false });
  await watchBuildTool({
    argv,
    signal,
    onEvent,
    run: (more) => runOnce(argv, { ...env, ...more }, signal, beginRun()),
  });
  return EXIT_STATUS.interrupted;
}

/** The build runs all the same, since it would without us. */
function intercepting(): NodeJS.ProcessEnv {
  const found = interception(process.env);
  if (typeof found !== 'string') return found;
  process.stderr.write(describeWarning(`compiles won't reach offload: ${found}`, styleFor(process.stderr)));
  return {};
}

async function runOnce(argv: string[], env: NodeJS.ProcessEnv, signal: AbortSignal, run: WrappedRun): Promise<boolean> {
  const [program] = argv;
  const ending = await endingOf(
    await startProgram(argv, { env: { ...env, ...run.variables }, stdio: [0, 1, 2] }),
    signal,
  );
  if (ending instanceof Error || signal.aborted) run.discard();
  if (ending instanceof Error) throw new Problem(`can't run ${program}: ${ending.message}`, { cause: ending });
  const style = styleFor(process.stderr);
  const said = ending ? style.red(`${program} ${describeEnding(ending)}`) : style.dim(`${program} is done`);
  // The last whole run's report is worth more than that of one cut short.
  if (signal.aborted) return false;
  process.stderr.write(`${said}\n`);
  await run.finish(!ending, signal);
  return !ending;
}
