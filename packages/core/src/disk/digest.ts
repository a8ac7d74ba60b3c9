import { createHash, hash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';

/** The name of some content: its SHA-256 in hex, a dash, and its size. */
export type Digest = string;

export function digestOf(content: string | Uint8Array): Digest {
  return `${hash('sha256', content)}-${Buffer.byteLength(content)}`;
}

export function digestOfJson(value: unknown): Digest {
  return digestOf(JSON.stringify(value));
}

/** Sixteen hex digits that stand for a value in a file name. */
export function shortName(value: unknown): string {
  return digestOfJson(value).slice(0, 16);
}

export function isDigest(value: unknown): value is Digest {
  return typeof value === 'string' && /^[0-9a-f]{64}-\d+$/.test(value);
}

export function sizeOf(digest: Digest): number {
  return Number(digest.slice(65));
}

const chunk = Buffer.allocUnsafeSlow(1 << 18);

export function digestOfFile(path: string): Digest {
  const running = createHash('sha256');
  const descriptor = openSync(path, 'r');
  let size = 0;
  try {
    for (let count = readSync(descriptor, chunk); count > 0; count = readSync(descriptor, chunk)) {
      running.update(chunk.subarray(0, count));
      size += count;
    }
  } finally {
    closeSync(descriptor);
  }
  return `${running.digest('hex')}-${size}`;
}
