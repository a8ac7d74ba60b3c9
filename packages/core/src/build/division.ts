import { existsSync, readFileSync } from 'node:fs';
import { gistOf, withoutColor } from '../model/diagnostics.ts';
import type { Job } from '../model/graph.ts';
import {
  type JobContext,
  type JobOrder,
  type JobResult,
  labelOf,
  type Mismatch,
  onTrial,
  type Settle,
} from './job-order.ts';
import { FOLLOWS } from './reason.ts';
import { allOrFirstError } from './settle.ts';

export interface Divided {
  /** Of the job that made the outputs. */
  result: JobResult;
  /** All that were ordered in the job's place; the job itself too, if it was. */
  jobs: Job[];
  /** Why the work was not divided. */
  note?: string;
  mismatch?: Mismatch | undefined;
}

/** Settles a job's divider, then the pieces that it names, then their join. If any of that goes wrong, the job itself. */
export async function settleDivided(
  { dryRun, verify }: JobContext,
  order: JobOrder,
  divider: Job,
  settle: Settle,
): Promise<Divided> {
  const { job: whole, hooks, temps } = order;
  const jobs: Job[] = [];
  const attempt = (job: Job, after: string[], pendingInput?: string): Promise<JobResult> => {
    jobs.push(job);
    return settle(onTrial({ ...order, job, after, pendingInput }));
  };
  const undivided = async (note: string): Promise<Divided> => ({
    result: await settle(order),
    jobs: [...jobs, whole],
    note,
  });
  const outputOf = (job: Job): Promise<string> => temps.place(job.outputs[0] ?? '');

  const divided = await attempt(divider, order.after, order.pendingInput);
  if (divided.event.status === 'planned') return { result: divided, jobs };
  if (complaintOf(divided)) return undivided(`${whole.step} is not divided: ${complaintOf(divided)}`);
  const path = await outputOf(divider);
  // A dry run doesn't make again what the cache has lost.
  if (dryRun && !existsSync(path)) return { result: divided, jobs };
  const division = hooks.divide?.(whole, readFileSync(path)) ?? 'the plan has no way to divide it';
  if (typeof division === 'string') return undivided(division);

  const { pieces, join, otherwise } = division;
  for (const { given = {} } of pieces) for (const [name, content] of Object.entries(given)) temps.give(name, content);
  const results = await allOrFirstError(pieces.map((piece) => attempt(piece, [divided.event.id])));
  const complaint = results.map(complaintOf).find(Boolean);
  if (complaint) return undivided(`${otherwise}: ${complaint}`);

  let expected: Buffer | undefined;
  if (verify && !dryRun) {
    const result = await settle(order);
    jobs.push(whole);
    if (result.event.status === 'failed') return { result, jobs };
    expected = readFileSync(await outputOf(whole));
  }
  const after = results.map(({ event }) => event.id);
  const isPending = results.some(({ event }) => event.status === 'planned');
  const result = await attempt(join, after, isPending ? FOLLOWS.pending : undefined);
  if (complaintOf(result)) return undivided(`${otherwise}: ${complaintOf(result)}`);
  const difference = expected && division.compare(readFileSync(await outputOf(join)), expected);
  return { result, jobs, mismatch: difference && { job: labelOf(order.command, whole), ...difference } };
}

function complaintOf({ event, record: { stdout, stderr } }: JobResult): string | undefined {
  if (event.status !== 'failed' && !stdout && !stderr) return undefined;
  return `a ${event.step} job says "${
    gistOf(stderr) ||
    withoutColor(stderr + stdout)
      .trim()
      .split('\n', 1)[0]
  }"`;
}
