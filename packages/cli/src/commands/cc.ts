import { appendFileSync } from 'node:fs';
import { errorEvent, launch, Problem } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { checkArguments } from '../caller.ts';
import { dieOf, passThrough } from '../hand-over.ts';
import { interruption } from '../interrupt.ts';
import { styleFor } from '../style.ts';
import { describeDiagnostic } from '../wording.ts';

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
  const { env, stdout, stderr } = process;
  const style = styleFor(stderr);
  const { signal, release } = interruption();
  const log = openLog(env.OFFLOAD_LOG, argv);
  try {
    const launched = await launch(argv, {
      env,
      signal,
      onEvent(event, color) {
        log(event);
        if (event.type === 'notice') stderr.write(`offload: ${event.message}\n`);
        if (event.type !== 'diagnostic') return;
        if (event.stream === 'stdout') stdout.write(event.text);
        else stderr.write(describeDiagnostic(event, color || style.enabled, style));
      },
    });
    if ('status' in launched) return launched.status;
    log({ type: 'pass-through', reason: launched.passThrough });
  } catch (error) {
    release();
    if (signal.aborted) return dieOf(signal.reason as NodeJS.Signals);
    if (error instanceof Problem) throw error;
    // Our own trouble, such as a full temporary folder, must not fail the caller's build.
    log({ type: 'pass-through', reason: errorEvent(error).message });
  }
  release();
  return passThrough(argv);
}

/** `OFFLOAD_LOG` names a file that gets a JSON line for each event, since the launcher itself must stay quiet. */
function openLog(path: string | undefined, argv: string[]): (event: object) => void {
  let writable = true;
  return (event) => {
    if (!path || !writable) return;
    const entry = 'reason' in event && !('id' in event) ? { ...event, command: argv } : event;
    try {
      appendFileSync(path, `${JSON.stringify(entry)}\n`);
    } catch (error) {
      writable = false;
      process.stderr.write(`offload: can't write OFFLOAD_LOG: ${errorEvent(error).message}\n`);
    }
  };
}
