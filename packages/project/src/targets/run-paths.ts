import { basename, dirname, resolve } from 'node:path';
import type { Reader } from '@offload/core';

/** The loader looks in these by itself. A stub only stands in for the driver's library at the link. */
const NO_RUN_PATH = /^(?:\/usr)?\/lib(?:32|64|\/[\w.]+-linux-\w+)?$|\/stubs$/;
const SHARED = /\.so(?:\.\d+)*$/;

/**
 * The folders that a program must be told of: those that `given` adds to a link, and from which any of the link's
 * `flags` takes a shared library.
 */
export function runPaths(given: readonly string[], flags: readonly string[], reader: Reader): string[] {
  const words = flags.flatMap((flag) => (flag.startsWith('-Wl,') ? flag.split(',') : flag));
  const absolute = (path: string): string => resolve(reader.root, path);
  const folders = [...valuesOf('-L', given), ...sharedFiles(given).map(dirname)].map(absolute);
  const files = valuesOf('-l', words).map((name) => (name.startsWith(':') ? name.slice(1) : `lib${name}.so`));
  return [...new Set(folders)].filter((folder) => {
    if (NO_RUN_PATH.test(folder) || words.includes(`-rpath=${folder}`)) return false;
    const inside = sharedFiles(words).flatMap((path) => (absolute(dirname(path)) === folder ? basename(path) : []));
    // The listing is one fact, where the libraries would have to be hashed.
    return reader.list(folder).some((name) => SHARED.test(name) && (files.includes(name) || inside.includes(name)));
  });
}

function sharedFiles(flags: readonly string[]): string[] {
  return flags.filter((flag) => !flag.startsWith('-') && SHARED.test(flag));
}

function valuesOf(option: string, flags: readonly string[]): string[] {
  return flags.flatMap((flag, index) =>
    flag.startsWith(option) ? flag.slice(option.length) || (flags[index + 1] ?? []) : [],
  );
}
