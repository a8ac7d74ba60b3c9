import { spawn } from 'node:child_process';
import { killTree, strayProcesses } from '@offload/api/internal';
import { seconds, size } from '../wording.ts';

export interface TestEvent {
  type: 'test';
  target: string;
  status: 'passed' | 'failed' | 'skipped';
  /** Why it failed. */
  reason?: string | undefined;
  /** Its standard output and standard error, in the order in which they came. */
  output: string;
  ms: number;
}

/** Automake's status for a test that can't run here, which CTest's users and Meson follow. */
const SKIP = 77;
const KEPT_BYTES = 1 << 20;
const GRACE_MS = 2000;
const DRAIN_MS = 500;
const MARK = 'OFFLOAD_TEST_ID';

let started = 0;

/** Runs one test to its end, and ends whatever it left running, since that may hold the GPU. */
export async function runTest(
  target: string,
  [program = '', ...args]: readonly string[],
  { cwd, timeoutMs }: { cwd: string; timeoutMs: number | undefined },
  signal: AbortSignal,
): Promise<TestEvent> {
  const start = performance.now();
  const id = `${process.pid}-${started++}`;
  const child = spawn(program, args, { cwd, env: { ...process.env, [MARK]: id }, stdio: ['ignore', 'pipe', 'pipe'] });
  const output = new Tail();
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk: Buffer) => output.add(chunk));
  const closed = new Promise((resolve) => child.on('close', resolve));

  let reason: string | undefined;
  const stop = (): void => void (child.pid && killTree([child.pid], GRACE_MS));
  const timer =
    timeoutMs &&
    setTimeout(() => {
      reason = `it took more than ${seconds(timeoutMs)}`;
      stop();
    }, timeoutMs);
  signal.addEventListener('abort', stop);
  const status = await new Promise<number | string>((resolve) => {
    child.on('error', (error) => resolve(`it can't start: ${error.message}`));
    child.on('exit', (status, killedBy) => resolve(status ?? `it was killed by ${killedBy}`));
  });
  const ms = Math.round(performance.now() - start);
  clearTimeout(timer);
  signal.removeEventListener('abort', stop);

  await killTree(strayProcesses(`${MARK}=${id}`), GRACE_MS);
  // A daemon that it started may hold the pipes for ever.
  await Promise.race([closed, new Promise((resolve) => setTimeout(resolve, DRAIN_MS).unref())]);
  for (const stream of [child.stdout, child.stderr]) stream.destroy();

  if (status !== 0 && status !== SKIP) reason ??= typeof status === 'string' ? status : `exit status ${status}`;
  return {
    type: 'test',
    target,
    status: reason ? 'failed' : status === SKIP ? 'skipped' : 'passed',
    reason,
    output: output.text(),
    ms,
  };
}

/** The end of a stream, so that a test that prints without end can't fill the memory. */
class Tail {
  readonly #chunks: Buffer[] = [];
  #kept = 0;
  #dropped = 0;

  add(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#kept += chunk.length;
    while (this.#kept - (this.#chunks[0]?.length ?? 0) >= KEPT_BYTES) {
      const { length = 0 } = this.#chunks.shift() ?? {};
      this.#kept -= length;
      this.#dropped += length;
    }
  }

  text(): string {
    const note = this.#dropped > 0 ? `[the first ${size(this.#dropped)} of its output are left out]\n` : '';
    return note + Buffer.concat(this.#chunks).toString();
  }
}
