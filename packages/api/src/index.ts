import { type BuildOptions, buildProject, type Summary } from '@offload/project';
import { edition } from './edition.ts';

export type { Command, Job, Plan, Reader } from '@offload/core';
export type {
  BuildEvent,
  BuildOptions,
  Config,
  Kind,
  Platform,
  Plugin,
  Product,
  Settings,
  Summary,
  Target,
  TargetConfig,
  TargetKinds,
  Toolchain,
} from '@offload/project';
export { defineConfig } from '@offload/project';

/** Builds a project. It prints nothing and never exits the process: failures come as events, and in the summary. */
export function build(options: BuildOptions = {}): Promise<Summary> {
  return buildProject(options, edition);
}
