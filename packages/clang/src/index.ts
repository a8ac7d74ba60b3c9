export { findClangs, isClang } from './discover/find.ts';
export { resolveNative } from './discover/native.ts';
export { chooseClang, type Fault, isWithoutSdkHeaders, sdkFlagsIn } from './discover/probe.ts';
export { clangDriver } from './driver/index.ts';
export { clangToolchain } from './toolchain.ts';
