// Lets a job start before one of its inputs is made, with what that held last time.
import { readFileSync } from 'node:fs';
import { digestOfJson } from '../disk/digest.ts';
import type { Guess, Job } from '../model/graph.ts';
import { type JobContext, type JobOrder, type JobResult, onTrial, type Settle } from './job-order.ts';
import { FOLLOWS } from './reason.ts';
import { allOrFirstError } from './settle.ts';

/** A job, as those that wait for it see it. */
export interface Settling {
  job: Job;
  /** Resolves only if it is not a hit. */
  missed: Promise<void>;
  /** Nothing if one of its own inputs failed. */
  result: Promise<JobResult | undefined>;
}

export function startSettling(job: Job, settle: (onMiss: () => void) => Settling['result']): Settling {
  let onMiss = (): void => {};
  const missed = new Promise<void>((resolve) => {
    onMiss = resolve;
  });
  return { job, missed, result: settle(onMiss) };
}

/** The job's key holds the temp's content either way, so a wrong guess costs only time. Nothing if the maker fails. */
export async function settleGuessing(
  { scope, verify }: JobContext,
  order: JobOrder,
  { temp, of }: Guess,
  maker: Settling,
  settle: Settle,
): Promise<JobResult | undefined> {
  const { cache } = scope.machine;
  const { temps } = order;
  const hintKey = digestOfJson(['guess', of, maker.job.tool, maker.job.args]);
  const mustWait = await Promise.race([maker.missed.then(() => true), maker.result.then(() => false)]);
  const guess = mustWait && !verify ? cache.hint(hintKey) : '';
  if (guess) temps.give(temp, Buffer.from(guess, 'latin1'));
  const [made, early] = await allOrFirstError([
    maker.result,
    Promise.resolve(guess ? settle(onTrial(order)) : undefined),
  ]);
  if (!made || made.event.status === 'failed') return undefined;

  const waited = { ...order, after: [...order.after, made.event.id] };
  if (made.event.status === 'planned') return settle({ ...waited, pendingInput: FOLLOWS.pending });
  if (early?.exitStatus === 0 && temps.get(temp).blob.digest === temps.get(of).blob.digest) return early;
  temps.copy(of, temp);
  const result = await settle(waited);
  if (result.event.status === 'ran') cache.saveHint(hintKey, readFileSync(await temps.place(temp), 'latin1'));
  return result;
}
