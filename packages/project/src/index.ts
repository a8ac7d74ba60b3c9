import type { Edition, Summary, WatchOptions } from './session/options.ts';

export * from './config/config.ts';
export { CONFIG_NAMES } from './config/load.ts';
export { projectPath } from '../../plugin/src/paths.ts';
export type * from '../../plugin/src/plugin.ts';
export { buildProject, readConfig } from './session/build.ts';
export { cleanProject } from './session/clean.ts';
export { type CommandSurvey, type PastJob, surveyProject } from './session/explain.ts';
export { type Demanded, OnDemand } from './session/on-demand.ts';
export type * from './session/options.ts';
export { attachRemotes } from './session/remotes.ts';
export { errorEvent } from './session/summary.ts';
export { listed, suggest } from '../../plugin/src/suggest.ts';
export { type Arch, parseArchs } from './targets/archs.ts';

export async function watchProject(options: WatchOptions, edition: Edition): Promise<Summary> {
  return (await import('./watch/watch.ts')).watchProject(options, edition);
}
