import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { inheritedStdio } from './caller.ts';
import { interruption } from './interrupt.ts';
import { styleFor } from './style.ts';
import { describeError } from './wording.ts';

const NOT_FOUND = 127;

/** Runs a program in our place: with our descriptors and signals, to its exit status or its death. */
export function handOver([program = '', ...args]: readonly string[], env = process.env): Promise<number> {
  return new Promise((resolve) => {
    // Before the child starts, or a signal in between would end us and leave it running.
    const { signal, release } = interruption();
    const child = spawn(program, args, { env, stdio: inheritedStdio() });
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
export function dieOf(signal: NodeJS.Signals): number {
  process.kill(process.pid, signal);
  return 128 + constants.signals[signal];
}
