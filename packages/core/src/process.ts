import { readdirSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import type { Outcome } from './reader.ts';

export interface Launch {
  argv: readonly string[];
  cwd: string;
  env: Record<string, string>;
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
export async function runProcess({ argv, cwd, env, signal }: Launch): Promise<Measured> {
  const { execa } = await import('execa');
  signal?.throwIfAborted();
  const [program = '', ...args] = argv;
  const start = performance.now();
  const child = execa(program, args, {
    cwd,
    env,
    extendEnv: false,
    stdin: 'ignore',
    reject: false,
    stripFinalNewline: false,
    cleanup: false,
  });
  const { pid } = child;
  const kill = (): void => void (pid && killTree(pid));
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

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'latin1');
  } catch {
    return ''; // The process has ended.
  }
}

function peakMemory(pid: number): number {
  const own = Number(/^VmHWM:\s*(\d+)/m.exec(readProc(`${pid}/status`))?.[1] ?? 0) * 1024;
  const children = readProc(`${pid}/task/${pid}/children`).split(' ').filter(Boolean);
  return children.reduce((sum, child) => sum + peakMemory(Number(child)), own);
}

/** Children stay in our process group, so that a terminal's signals reach them. Hence the walk. */
export function killTree(pid: number): void {
  try {
    process.kill(pid, 'SIGSTOP'); // Or it could start another child while we look.
    for (const other of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
      const stat = readProc(`${other}/stat`);
      if (Number(stat.slice(stat.lastIndexOf(')')).split(' ')[2]) === pid) killTree(Number(other));
    }
    process.kill(pid, 'SIGKILL');
  } catch {
    // It ended by itself.
  }
}
