import { closeSync, openSync, readSync } from 'node:fs';

/** Enough of a file to tell its kind, one character to a byte. */
export function firstBytes(path: string, count: number): string {
  const start = Buffer.alloc(count);
  const descriptor = openSync(path, 'r');
  try {
    return start.toString('latin1', 0, readSync(descriptor, start));
  } finally {
    closeSync(descriptor);
  }
}
