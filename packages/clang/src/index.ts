import type { Reader } from '@offload/core';
import type { Launch, LaunchOptions } from './driver/launch.ts';

export { findFlag, lastValue } from '../../cc/src/command/args.ts';
export { type Compiler, findClangs, isClang, resolveCompiler } from './discover/find.ts';
export { resolveNative } from './discover/native.ts';
export { chooseClang, type Fault, sdkFlagsIn } from './discover/probe.ts';
export { searchPath } from '../../cc/src/command/environment.ts';
export * from '../../cc/src/images.ts';
export { inPrivateFolder } from '../../cc/src/command/private-folder.ts';
export { compileCommand, type Driver, findTool, linkCommand, offloadToolchain } from '../../cc/src/command/compiler.ts';

export async function openLaunch(argv: readonly string[], options: LaunchOptions, reader: Reader): Promise<Launch> {
  return (await import('./driver/launch.ts')).openLaunch(argv, options, reader);
}
