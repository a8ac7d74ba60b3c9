import { constants } from 'node:os';
import type { Outcome } from '../model/reader.ts';
import { killTree, peakMemory } from './process-tree.ts';

export interface ProcessOptions {
  argv: readonly string[];
  cwd: string;
  env: Record<string, string>;
  /** For output whose bytes must all be kept. */
  encoding?: 'latin1' | undefined;
  signal?: AbortSignal;
}

export interface Measured extends Outcome {
  ms: number;
  /** Peak resident bytes; 0 for a process that ended before the first look. */
  memory: number;
}

const SAMPLE_MS = 200;
const CANNOT_START = 127;

/** Runs one process to its end. Aborting kills it and all that it started, and then throws. */
export async function runProcess({ argv, cwd, env, encoding, signal }: ProcessOptions): Promise<Measured> {
  const { execa } = await import('execa');
  signal?.throwIfAborted();
  const [program = '', ...args] = argv;
  const start = performance.now();
  const child = execa(program, args, {
    cwd,
    env,
    encoding: encoding ?? 'utf8',
    extendEnv: false,
    stdin: 'ignore',
    reject: false,
    stripFinalNewline: false,
    cleanup: false,
  });
  const { pid } = child;
  const kill = (): void => void (pid && killTree([pid]));
  signal?.addEventListener('abort', kill);
  let memory = 0;
  const sampler = setInterval(() => {
    if (pid) memory = Math.max(memory, peakMemory(pid));
  }, SAMPLE_MS);

  const result = await child;
  clearInterval(sampler);
  signal?.removeEventListener('abort', kill);
  signal?.throwIfAborted();

  const ended = { stdout: result.stdout ?? '', stderr: result.stderr ?? '', ms: performance.now() - start, memory };
  if (result.signal) return { ...ended, signal: result.signal, status: 128 + constants.signals[result.signal] };
  if (result.exitCode !== undefined) return { ...ended, status: result.exitCode };
  return { ...ended, status: CANNOT_START, stderr: `error: can't start ${program}: ${result.code}\n` };
}
