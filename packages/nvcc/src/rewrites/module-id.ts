import type { Job } from '@offload/plugin';
import { tempAfter, withTemps } from './temps.ts';

/**
 * Each cicc waits for cudafe++ only to get the module ID, which outlasts most edits. So it starts at once, with the last
 * one. It could work an ID out itself, but on real sources that is often not the host's.
 */
export function guessModuleId(jobs: readonly Job[]): Job[] {
  return jobs.map((job) => {
    const id = tempAfter(job, '--module_id_file_name');
    if (job.step !== 'cicc' || id === undefined || job.outputs.includes(id)) return job;
    const temp = `${job.outputs[0]}.module_id`;
    return { ...withTemps(job, { [id]: temp }), guess: { temp, of: id } };
  });
}
