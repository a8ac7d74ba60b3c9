import { errorEvent, launch, Problem } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { checkArguments } from '../caller.ts';
import { dieOf, handOver } from '../hand-over.ts';
import { interruption } from '../interrupt.ts';
import { launcherReporter } from '../reporters/launcher.ts';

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
  return handOver(argv);
}
