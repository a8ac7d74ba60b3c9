import { resolve } from 'node:path';
import { type Build, type ErrorEvent, noJobs, Problem } from '@offload/core';
import type { Project } from '../targets/project.ts';
import type { BuildOptions, Summary } from './options.ts';

/** Filled in as a build gets further, so that its summary can tell as much as is known. */
export interface Progress {
  project?: Project;
  build?: Build;
}

/** The event for an error that the user can mend. Any other error is a bug of ours, and is thrown on. */
export function errorEvent(error: unknown): ErrorEvent {
  if (error instanceof Problem) return { type: 'error', message: error.message, where: error.where, fix: error.fix };
  if (error instanceof Error && 'syscall' in error) return { type: 'error', message: error.message };
  throw error;
}

/** Runs one build's steps, and turns however they end into a summary. */
export async function summarize(
  { signal, onEvent }: BuildOptions,
  steps: (progress: Progress) => Promise<boolean>,
): Promise<Summary> {
  const start = performance.now();
  const progress: Progress = {};
  let status: Summary['status'];
  try {
    status = (await steps(progress)) ? 'built' : 'failed';
  } catch (error) {
    const event = signal?.aborted ? undefined : errorEvent(error);
    if (event) onEvent?.(event);
    status = error instanceof Problem ? 'invalid' : 'failed';
  }
  if (signal?.aborted && status !== 'built') status = 'interrupted';

  const { project, build } = progress;
  const summary: Summary = {
    type: 'summary',
    ok: status === 'built',
    status,
    targets: (project?.targets ?? []).map(({ name, kind, archs, outputs }) => ({
      name,
      kind,
      archs: [...archs],
      outputs: outputs.map((path) => resolve(build?.workspace.root ?? '', path)),
    })),
    jobs: build?.tally.counts ?? noJobs(),
    ms: Math.round(performance.now() - start),
  };
  onEvent?.(summary);
  return summary;
}
