import type { Reader } from '@offload/core';

export interface CompileEntry {
  directory: string;
  file: string;
  arguments: string[];
  output: string;
}

const format = (entries: readonly CompileEntry[]): string =>
  `[\n${entries.map((entry) => JSON.stringify(entry)).join(',\n')}\n]\n`;

/** `keep` picks the old entries that stay, for a build of only some targets. */
export function writeCompileCommands(
  path: string,
  entries: readonly CompileEntry[],
  reader: Reader,
  keep?: (entry: CompileEntry) => boolean,
): void {
  const kept = keep ? (ownEntries(path, reader) ?? []).filter(keep) : [];
  reader.write(path, format([...entries, ...kept].sort((a, b) => (a.output < b.output ? -1 : 1))));
}

/** The entries of a file that we wrote; nothing for another tool's, or a damaged one. */
export function ownEntries(path: string, reader: Reader): CompileEntry[] | undefined {
  const text = reader.text(path) ?? '';
  try {
    const entries = JSON.parse(text) as CompileEntry[];
    return format(entries) === text && entries.every((entry) => typeof entry.output === 'string') ? entries : undefined;
  } catch {
    return undefined;
  }
}
