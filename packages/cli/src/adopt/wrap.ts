import { spawn } from 'node:child_process';
import { delimiter } from 'node:path';
import { killTree, Problem, watchBuildTool } from '@offload/api/internal';
import type { Arguments } from '../arguments.ts';
import { checkArguments } from '../caller.ts';
import { EXIT_STATUS } from '../commands/build.ts';
import { handOver } from '../hand-over.ts';
import { interruption } from '../interrupt.ts';
import { absoluteBaseDir, absoluteHeaders, launcherVariables } from '../launcher-options.ts';
import { textReporter } from '../reporters/text.ts';
import { styleFor } from '../style.ts';
import { standInFolder } from './stand-ins.ts';

const GRACE_MS = 2000;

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
    PATH: [standInFolder(), process.env.PATH ?? []].flat().join(delimiter),
    // Meson puts ccache before each compiler. It would take a stand-in for one, and miss the real one's upgrade.
    CCACHE_DISABLE: '1',
  };
  if (!args.has('watch')) return handOver(argv, env);

  const { signal } = interruption();
  const onEvent = await textReporter({ verbose: false, dryRun: false });
  await watchBuildTool({ argv, signal, onEvent, run: (more) => runOnce(argv, { ...env, ...more }, signal) });
  return EXIT_STATUS.interrupted;
}

async function runOnce(
  [program = '', ...args]: string[],
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<boolean> {
  const child = spawn(program, args, { env, stdio: 'inherit' });
  let killing: Promise<void> | undefined;
  const kill = (): void => {
    killing = killTree(child.pid ? [child.pid] : [], GRACE_MS);
  };
  signal.addEventListener('abort', kill);
  const ending = await new Promise((resolve, reject) => {
    child.on('error', (cause) => reject(new Problem(`can't run ${program}: ${cause.message}`, { cause })));
    child.on('exit', (status, killedBy) => resolve(killedBy ?? (status && `status ${status}`)));
  }).finally(() => signal.removeEventListener('abort', kill));
  await killing;
  const style = styleFor(process.stderr);
  const said = ending ? style.red(`${program} ended with ${ending}`) : style.dim(`${program} is done`);
  if (!signal.aborted) process.stderr.write(`${said}\n`);
  return !ending;
}
