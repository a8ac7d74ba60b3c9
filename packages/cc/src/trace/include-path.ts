import { normalize } from 'node:path';
import type { Arg, Reader } from '@offload/plugin';

/** Where a compile looks for headers, in order. */
export interface IncludePath {
  /** For `"name"` alone, after the including file's own folder. */
  quoted: string[];
  angled: string[];
  /** Those of `angled` that hold system headers. */
  system: string[];
  embed: string[];
}

export function includePathOf(args: readonly Arg[]): IncludePath {
  const folders = (options: RegExp, within = args): string[] =>
    within.flatMap((arg, index) => {
      const before = within[index - 1];
      if (typeof arg !== 'string') return [];
      if (typeof before === 'string' && options.exec(before)?.[0] === before) return tidyFolder(arg);
      const option = options.exec(arg)?.[0];
      return option && option !== arg ? tidyFolder(arg.slice(option.length)) : [];
    });
  const internal = folders(/^-internal-(?:externc-)?isystem/);
  const byLanguage = folders(args.at(-2) === 'c' ? /^-c-isystem/ : /^-cxx-isystem/);
  const system = unique([...folders(/^-isystem/), ...byLanguage, ...internal, ...folders(/^-idirafter/)]);
  const isSystem = new Set(system.map((folder) => normalize(folder)));
  return {
    quoted: folders(/^-iquote/),
    // A folder that is also a system folder keeps only that place.
    angled: [...unique(folders(/^-I/)).filter((folder) => !isSystem.has(normalize(folder))), ...system],
    system,
    embed: folders(/^--embed-dir=/),
  };
}

/** Respells each folder of the search path: the quoted ones, or the others. */
export function renameFolders(args: readonly Arg[], quoted: boolean, names: ReadonlyMap<string, string>): Arg[] {
  const options = quoted ? /^-iquote/ : /^-(?:I|idirafter|(?:c-|cxx-|internal-(?:externc-)?)?isystem)/;
  return args.map((arg, index) => {
    const before = args[index - 1];
    if (typeof arg !== 'string') return arg;
    const option = typeof before === 'string' && options.exec(before)?.[0] === before ? '' : options.exec(arg)?.[0];
    const name = option === undefined ? undefined : names.get(tidyFolder(arg.slice(option.length)));
    return name === undefined ? arg : option + name;
  });
}

export function isWithin(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) =>
    folder === '.' ? !path.startsWith('/') : path.startsWith(folder) && path[folder.length] === '/',
  );
}

/** A path as a depfile spells it. */
export function pathIn(folder: string, name: string): string {
  return (name.startsWith('/') ? name : `${folder}/${name}`).replace(/^(?:\.\/+)+/, '');
}

/** Notes that `name` is not a file in `folder`. One missing folder stands for all that would lie in it. */
export function noteMiss(folder: string, name: string, reader: Reader): void {
  const path = pathIn(folder, name);
  let end = name.startsWith('/') || folder === '.' ? path.indexOf('/', 1) : path.length - name.length - 1;
  while (end > 0 && reader.peek(path.slice(0, end)) !== 'absent') end = path.indexOf('/', end + 1);
  reader.depend(end > 0 ? path.slice(0, end) : path);
}

/** Finds a file as the preprocessor would, noting each place where it is not. */
export function lookUp(name: string, folders: readonly string[], reader: Reader): string | undefined {
  for (const folder of folders) {
    if (reader.peek(pathIn(folder, name)) === 'file') return pathIn(folder, name);
    noteMiss(folder, name, reader);
  }
  return undefined;
}

export function tidyFolder(folder: string): string {
  return folder.replace(/(?<=.)\/+$/, '').replace(/^(?:\.\/+)+(?=.)/, '');
}

function unique(folders: string[]): string[] {
  return [...new Set(folders)];
}
