import { closeSync, constants, fstatSync, openSync, readlinkSync, readSync, writeSync } from 'node:fs';
import type { Tokens } from './slots.ts';

export interface Jobserver extends Tokens {
  close(): void;
}

/** Joins the jobserver that `MAKEFLAGS` names, if it is really there. */
export function joinJobserver(makeflags = ''): Jobserver | undefined {
  const auth = [...makeflags.matchAll(/--jobserver-(?:auth|fds)=(\S+)/g)].at(-1)?.[1];
  const pipe = auth === undefined ? undefined : openPipe(auth);
  if (pipe === undefined) return undefined;

  // Every child of make owns one token without reading it.
  let ownTokenFree = true;
  return {
    async take() {
      if (ownTokenFree) {
        ownTokenFree = false;
        return () => {
          ownTokenFree = true;
        };
      }
      const token = Buffer.alloc(1);
      try {
        return readSync(pipe, token) === 1 ? () => void writeSync(pipe, token) : undefined;
      } catch {
        return undefined; // The pipe is empty.
      }
    },
    close: () => closeSync(pipe),
  };
}

/** Opens the pipe anew, so that our non-blocking mode doesn't reach make's own descriptor. */
function openPipe(auth: string): number | undefined {
  try {
    const path = auth.startsWith('fifo:') ? auth.slice('fifo:'.length) : inheritedPipe(auth);
    if (path === undefined) return undefined;
    const pipe = openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
    if (fstatSync(pipe).isFIFO()) return pipe;
    closeSync(pipe);
  } catch {
    // Make closes the descriptors for a recipe that it doesn't take for a sub-make.
  }
  return undefined;
}

/** When make has closed the descriptors, Node reuses their numbers for pipes of its own. Those must not be read. */
function inheritedPipe(auth: string): string | undefined {
  const [read, write] = auth.split(',');
  const pipe = readlinkSync(`/proc/self/fd/${read}`);
  const same = [`/proc/self/fd/${write}`, `/proc/${process.ppid}/fd/${read}`].every(
    (path) => readlinkSync(path) === pipe,
  );
  return same && pipe.startsWith('pipe:') ? `/proc/self/fd/${read}` : undefined;
}
