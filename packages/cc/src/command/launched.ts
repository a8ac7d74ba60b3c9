// What all drivers do with a command that another build tool gave to the launcher.
import { lstatSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Reader, under } from '@offload/plugin';

const CONFIGURE_PROBE =
  /(?:^|\/)(?:conftest\.\w+$|CMake(?:Tmp|Scratch)\/|CMake\w*Compiler(?:Id|ABI)|meson-private\/)|\bcmTC_\w+/;

export function isConfigureProbe(args: readonly string[]): boolean {
  return args.some((arg) => CONFIGURE_PROBE.test(arg));
}

/** Whether a file can be moved to this path, with the same effect as the compiler's writing to it. */
export function isWritable(path: string, reader: Reader): boolean {
  if (path === '-' || reader.peek(dirname(path)) !== 'other') return false;
  // Some tools write through a link, and others replace it.
  return lstatSync(under(reader.root, path), { throwIfNoEntry: false })?.isFile() ?? true;
}
