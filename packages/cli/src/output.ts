import { fstatSync, writeFileSync } from 'node:fs';

/** A reader such as `head` may leave early. The command goes on without it. */
const READER_LEFT = ['EPIPE', 'ECONNRESET'];

/** Tells when standard output can't be written. Node would crash, or not notice. */
export function guardOutput(onFailure: (error: Error) => void): void {
  const { stdout, stderr } = process;
  stderr.on('error', () => {});
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (!READER_LEFT.includes(error.code ?? '')) onFailure(error);
  });
  if (!fstatSync(stdout.fd).isFile()) return;
  // Node's own stream drops the rest of a write that a filling disk cuts short.
  stdout._write = (chunk: Buffer, _, done) => {
    try {
      writeFileSync(stdout.fd, chunk);
    } catch (error) {
      return done(error as Error);
    }
    done();
  };
}

/** Sends all that this process prints to standard error, a config's `console.log` too. A child still gets both. */
export function leaveOutputToProgram(): void {
  Object.defineProperty(process, 'stdout', { value: process.stderr });
}
