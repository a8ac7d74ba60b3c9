import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { errorEvent, launch, Problem } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { checkArguments, inheritedStdio } from '../caller.ts';
import { interruption } from '../interrupt.ts';
import { launcherReporter } from '../reporters/launcher.ts';
import { styleFor } from '../style.ts';
import { describeError } from '../wording.ts';

const NOT_FOUND = 127;

export const ccCommand: Subcommand = {
  usage: 'COMPILER ARGS...',
  summary: 'Run one compiler command for CMake, Make or Meson',
  options: {},
  examples: [
    'offload cc clang++ -c k.hip --offload-arch=gfx90a',
    'cmake -B build -DCMAKE_HIP_COMPILER_LAUNCHER="offload;cc"',
  ],
  run: ({ words }) => cc(words),
};

/** It prints what the compiler would, and ends as the compiler would. */
async function cc(argv: string[]): Promise<number> {
  if (argv.length === 0)
    throw new Problem('offload cc needs a compiler command', { fix: 'For example: offload cc clang++ -c kernel.hip' });
  checkArguments(argv);
  const { signal, release } = interruption();
  const report = launcherReporter();
  try {
    const launched = await launch(argv, { words: argv, env: process.env, signal, onEvent: report });
    if ('status' in launched) return launched.status;
    report({ type: 'pass-through', reason: launched.passThrough, command: argv });
  } catch (error) {
    release();
    if (signal.aborted) return dieOf(signal.reason as NodeJS.Signals);
    if (error instanceof Problem) throw error;
    // Our own trouble, such as a full temporary folder, must not fail the caller's build.
    report({ type: 'pass-through', reason: errorEvent(error).message, command: argv });
  }
  release();
  return passThrough(argv);
}

function passThrough([program = '', ...args]: string[]): Promise<number> {
  return new Promise((resolve) => {
    // Before the child starts, or a signal in between would end us and leave it running.
    const { signal, release } = interruption();
    const child = spawn(program, args, { stdio: inheritedStdio() });
    signal.addEventListener('abort', () => child.kill(signal.reason as NodeJS.Signals));
    child.on('error', (error) => {
      process.stderr.write(
        describeError({ type: 'error', message: `can't run ${program}: ${error.message}` }, styleFor(process.stderr)),
      );
      resolve(NOT_FOUND);
    });
    child.on('exit', (status, killedBy) => {
      release();
      resolve(killedBy ? dieOf(killedBy) : (status ?? 1));
    });
  });
}

/** Make and shells tell a death by a signal from an exit, so the signal is raised again. */
function dieOf(signal: NodeJS.Signals): number {
  process.kill(process.pid, signal);
  return 128 + constants.signals[signal];
}
