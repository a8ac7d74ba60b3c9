import { readFileSync } from 'node:fs';
import { digestOf } from './digest.ts';

/** JSON behind a line with its digest, so that damage can't pass for data. */
export function seal(value: unknown): string {
  const json = JSON.stringify(value);
  return `${digestOf(json)}\n${json}`;
}

export function unseal(bytes: Uint8Array): unknown {
  const newline = bytes.indexOf(10);
  const json = bytes.subarray(newline + 1);
  return new TextDecoder().decode(bytes.subarray(0, newline)) === digestOf(json) ? parseJson(json) : undefined;
}

export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}

/** Gives `undefined` for a file that is missing or damaged. */
export function readSealed(path: string): unknown {
  try {
    return unseal(readFileSync(path));
  } catch {
    return undefined;
  }
}
