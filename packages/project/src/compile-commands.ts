import type { Reader } from '@offload/core';

export interface CompileEntry {
  directory: string;
  file: string;
  arguments: string[];
  output: string;
}

/** `keep` picks the old entries that stay, for a build of only some targets. */
export function writeCompileCommands(
  path: string,
  entries: readonly CompileEntry[],
  reader: Reader,
  keep?: (entry: CompileEntry) => boolean,
): void {
  const all = [...entries, ...(keep ? readEntries(path, reader).filter(keep) : [])].sort((a, b) =>
    a.output < b.output ? -1 : 1,
  );
  reader.write(path, `[\n${all.map((entry) => JSON.stringify(entry)).join(',\n')}\n]\n`);
}

function readEntries(path: string, reader: Reader): CompileEntry[] {
  try {
    return (JSON.parse(reader.text(path) ?? '[]') as CompileEntry[]).filter(
      (entry) => typeof entry.output === 'string',
    );
  } catch {
    return []; // It is ours, so a damaged one is simply written anew.
  }
}
