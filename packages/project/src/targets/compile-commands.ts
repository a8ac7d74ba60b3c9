import { digestOf, type Reader, type Request } from '@offload/core';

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
  { emit }: Request,
  keep?: (entry: CompileEntry) => boolean,
): void {
  const kept = keep ? (ownEntries(path, reader) ?? []).filter(keep) : [];
  const text = format([...entries, ...kept].sort((a, b) => (a.output < b.output ? -1 : 1)));
  if (reader.fact(path) === digestOf(text)) return;
  if (entriesIn(path, reader)?.length && !ownEntries(path, reader))
    emit({
      type: 'notice',
      message: `another tool wrote ${path}, so it is left alone; delete it to get ours`,
    });
  else reader.write(path, text);
}

/** The entries of a file that we wrote; nothing for another tool's, or a damaged one. */
export function ownEntries(path: string, reader: Reader): CompileEntry[] | undefined {
  const entries = entriesIn(path, reader);
  const isOwn = entries?.every((entry) => typeof entry.output === 'string') && format(entries) === reader.text(path);
  return isOwn ? entries : undefined;
}

function entriesIn(path: string, reader: Reader): CompileEntry[] | undefined {
  try {
    const entries = JSON.parse(reader.text(path) ?? '') as CompileEntry[];
    return entries.every((entry) => typeof entry.file === 'string') ? entries : undefined;
  } catch {
    return undefined;
  }
}
