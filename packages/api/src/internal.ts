// What the command line and the esbuild plugin need beyond the public entry. The package doesn't export it.
import {
  type Arch,
  type BuildOptions,
  type CommandSurvey,
  type Config,
  cleanProject,
  OnDemand,
  parseArchs,
  surveyProject,
} from '@offload/project';
import { edition } from './built-ins.ts';

export { compareArchs, copyAtomically, FOLLOWS, killTree, Problem, strayProcesses } from '@offload/core';
export { nodeApiFlags } from '@offload/plugin-addon';
export {
  CONFIG_NAMES,
  type CommandSurvey,
  type Demanded,
  errorEvent,
  type OnDemand,
  type PastJob,
  suggest,
} from '@offload/project';
export { version } from './built-ins.ts';
export * from './cache.ts';
export { examineMachine, examineRemote, type PlatformReport } from './doctor.ts';
export { type Inspection, inspect } from './inspect.ts';
export { launch } from '../../project/src/session/launch.ts';

export function survey(options: BuildOptions): Promise<CommandSurvey[]> {
  return surveyProject(options, edition);
}

export function clean(options: BuildOptions): Promise<number> {
  return cleanProject(options, edition);
}

export function readArchs(entries: readonly string[]): Arch[] {
  return parseArchs(
    entries,
    () => '--arch',
    edition.plugins.flatMap((plugin) => plugin.toolchains ?? []),
  );
}

export function onDemand(options: BuildOptions, extra: Partial<Config>): OnDemand {
  return new OnDemand(options, extra, edition);
}
