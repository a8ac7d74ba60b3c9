import type { Reader } from '@offload/core';
import type { Launch, LaunchOptions } from './launcher.ts';

export { findFlag, lastValue } from './args.ts';
export { type Compiler, findClangs, isClang, resolveCompiler } from './compilers.ts';
export { searchPath } from './environment.ts';
export * from './images.ts';
export { resolveNative } from './native.ts';
export { inPrivateFolder } from './private-folder.ts';
export { chooseClang, type Fault, sdkFlagsIn } from './probe.ts';
export { compileCommand, type Driver, findTool, linkCommand, offloadToolchain } from './toolchain.ts';

export async function openLaunch(argv: readonly string[], options: LaunchOptions, reader: Reader): Promise<Launch> {
  return (await import('./launcher.ts')).openLaunch(argv, options, reader);
}
