export { buildProject } from './build.ts';
export * from './config.ts';
export type * from './options.ts';
export { projectPath } from './paths.ts';
export type * from './plugin.ts';
export { listed, suggest } from './suggest.ts';
export { errorEvent } from './summary.ts';
