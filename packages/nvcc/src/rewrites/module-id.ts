import { copyFileSync, readFileSync } from 'node:fs';
import type { Job, Plan } from '@offload/plugin';
import { copyStub } from '../driver/built-ins.ts';
import { tempAfter, withTemps } from './temps.ts';

const ACCEPT = 'nvcc-accept-early';
const EARLY = 'early.';

/**
 * Each cicc waits for cudafe++ only to get the module ID, which it can work out itself. So let it start at once, and take
 * its result if the two agree. They differ if the source's first definition is under `#ifdef __CUDA_ARCH__`.
 */
export function startBesideHost(jobs: readonly Job[]): Job[] {
  return jobs.flatMap((job) => {
    const id = tempAfter(job, '--module_id_file_name');
    if (job.step !== 'cicc' || id === undefined || job.args.includes('--gen_module_id_file')) return job;
    const ownId = `${EARLY}${job.outputs[0]}.module_id`;
    const early = withTemps(job, {
      ...Object.fromEntries(job.outputs.map((name) => [name, EARLY + name])),
      [id]: ownId,
    });
    const pairs = job.outputs.flatMap((temp) => [{ temp: EARLY + temp }, { temp }]);
    return [
      { ...early, args: ['--gen_module_id_file', ...early.args], outputs: [...early.outputs, ownId] },
      {
        step: 'check',
        arch: job.arch,
        tool: ACCEPT,
        builtIn: true,
        args: [{ temp: id }, { temp: ownId }, ...pairs],
        outputs: job.outputs,
        effort: 1,
        fallback: { job, pattern: '[^]' },
      },
    ];
  });
}

export const moduleIdBuiltIns: NonNullable<Plan['builtIns']> = {
  [ACCEPT]([hostId = '', ownId = '', ...pairs]) {
    if (!readFileSync(hostId).equals(readFileSync(ownId))) return 'the module IDs differ';
    for (let index = 0; index < pairs.length; index += 2) {
      const [from = '', to = ''] = pairs.slice(index);
      if (from.endsWith('.stub.c')) copyStub(from, to);
      else copyFileSync(from, to);
    }
    return undefined;
  },
};
