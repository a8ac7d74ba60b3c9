import type { Edition, Summary, WatchOptions } from './options.ts';

export { type Arch, parseArchs } from './archs.ts';
export { buildProject, readConfig } from './build.ts';
export { cleanProject } from './clean.ts';
export * from './config.ts';
export { CONFIG_NAMES } from './config-file.ts';
export { type Demanded, OnDemand } from './on-demand.ts';
export type * from './options.ts';
export { projectPath } from './paths.ts';
export type * from './plugin.ts';
export { attachRemotes } from './remotes.ts';
export { listed, suggest } from './suggest.ts';
export { errorEvent } from './summary.ts';
export { type CommandSurvey, type PastJob, surveyProject } from './survey.ts';

export async function watchProject(options: WatchOptions, edition: Edition): Promise<Summary> {
  return (await import('./watch.ts')).watchProject(options, edition);
}
