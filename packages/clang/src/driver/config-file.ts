import { dirname } from 'node:path';
import { isIntact, splitResponseFile } from '@offload/cc';
import { type Reader, under } from '@offload/plugin';
import type { JobList } from './job-list.ts';

const MOST_FILES = 100;

/** The arguments in one of clang's config files, and in those that it includes. */
export function readConfigFile(path: string, list: JobList, reader: Reader, seen = new Set<string>()): string[] {
  if (seen.size > MOST_FILES || seen.has(path)) return [];
  seen.add(path);
  const text = reader.text(path) ?? '';
  // Left as a response file, which makes the command a plain one.
  if (!isIntact(text)) return [`@${path}`];
  const lines = text.replace(/^\s*#.*/gm, '').replace(/\\\r?\n/g, '');
  return splitResponseFile(lines).flatMap((word) => {
    const arg = word.replaceAll('<CFGDIR>', dirname(path));
    const [, option, name] = /^(@|--config=)(.+)/s.exec(arg) ?? [];
    if (name === undefined) return arg;
    // Only a bare name after `--config=` is searched for.
    const folders = option === '@' || name.includes('/') ? [dirname(path)] : [...list.configFolders, list.installedDir];
    return folders.flatMap((folder) => readConfigFile(under(folder, name), list, reader, seen));
  });
}
