// What all drivers do with a command that another build tool gave to the launcher.
import { dirname, relative } from 'node:path';
import type { Reader } from '@offload/plugin';
import { isWithin } from '../trace/include-path.ts';

const CONFIGURE_PROBE =
  /(?:^|\/)(?:conftest\.\w+$|CMake(?:Tmp|Scratch)\/|CMake\w*Compiler(?:Id|ABI)|meson-private\/)|\bcmTC_\w+/;

export function isConfigureProbe(args: readonly string[]): boolean {
  return args.some((arg) => CONFIGURE_PROBE.test(arg));
}

/** Whether a file can be moved to this path, with the same effect as the compiler's writing to it. */
export function isWritable(path: string, reader: Reader): boolean {
  return path !== '-' && reader.peek(path) !== 'other' && reader.peek(dirname(path)) !== 'absent';
}

/** Rewrites the command itself, not just its key, so that what is cached is what was run. */
export function withRelativePaths(args: readonly string[], baseDir: string, cwd: string): string[] {
  if (!isWithin(`${cwd}/`, [baseDir])) return [...args];
  return args.map((arg, index) => {
    // The caller looks its target up by this name, and a define is the user's text.
    if (/^-(?:M[TQ]|D|rpath|Xlinker)$/.test(args[index - 1] ?? '')) return arg;
    const [, option = '', path] = /^(-I|-L|-isystem|-iquote|-idirafter|-include|--sysroot=|)(\/.*)$/s.exec(arg) ?? [];
    if (path === undefined || !isWithin(`${path}/`, [baseDir])) return arg;
    const near = relative(cwd, path) || '.';
    return option + (/^[-@]/.test(near) ? `./${near}` : near);
  });
}
