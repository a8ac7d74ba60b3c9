// `offload-build/plugin`: all that a plugin can use of the build tool, the built-in ones included.
export type {
  Action,
  ActionResult,
  Arg,
  Command,
  Content,
  Digest,
  Environment,
  Executor,
  Identity,
  Job,
  Outcome,
  Plan,
  Program,
  Reader,
  Relocation,
  Remembering,
  RemoteCache,
  Run,
  Trace,
} from '@offload/core';
export {
  compareArchs,
  digestOf,
  digestOfJson,
  findProgram,
  fitArguments,
  isDigest,
  messageOf,
  Problem,
  partsOf,
  shortName,
  sizeOf,
  tempsReadBy,
  toolIdentity,
  under,
} from '@offload/core';
export type * from './driver.ts';
export type * from './inspector.ts';
export type * from './kind.ts';
export { projectPath } from './paths.ts';
export type * from './platform.ts';
export type * from './plugin.ts';
export type * from './settings.ts';
export { listed, suggest } from './suggest.ts';
