import { resolve } from 'node:path';
import type { Demanded } from '@offload/api/internal';
import type { PartialMessage, PartialNote } from 'esbuild';

/** As clang and GCC place a message, or as nvcc does, without a column. */
const LOCATED =
  /^(.+?)[:(](\d+)(?::(\d+)|\)): (?:fatal )?(?:error|warning|note|remark)(?: #[\w-]+)?: (.*)\n(?: *\d+ \| (.*))?/gm;

/** Turns what a build said into esbuild's errors and warnings. */
export function toMessages(
  said: Demanded['messages'],
  root: string,
): { errors: PartialMessage[]; warnings: PartialMessage[] } {
  const isError = (event: Demanded['messages'][number]): boolean =>
    event.type === 'error' || (event.type === 'diagnostic' && event.severity === 'error');
  const convert = (event: Demanded['messages'][number]): PartialMessage => {
    if (event.type === 'notice') return { text: event.message };
    if (event.type === 'error')
      return { text: event.message, notes: [event.where, event.fix].flatMap((text) => (text ? { text } : [])) };
    const [first, ...notes] = [...event.text.matchAll(LOCATED)].map(
      ([, file = '', line, column = 1, text, lineText]): PartialNote => ({
        text,
        // Esbuild counts columns from 0.
        location: { file: resolve(root, file), line: Number(line), column: Number(column) - 1, lineText },
      }),
    );
    const archs = event.archs.length > 0 ? [{ text: `for ${event.archs.join(', ')}` }] : [];
    return { ...(first ?? { text: event.text.trim() }), notes: [...notes, ...archs] };
  };
  return { errors: said.filter(isError).map(convert), warnings: said.filter((event) => !isError(event)).map(convert) };
}
