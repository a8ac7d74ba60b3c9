// What a command asks of one job, and what it gets back.
import type { Digest } from '../disk/digest.ts';
import type { JobRecord } from '../disk/record.ts';
import type { JobEvent, JobLabel } from '../model/events.ts';
import { type Command, type Hooks, type Job, nameOf } from '../model/graph.ts';
import type { CommandHistory, JobHistory } from '../store/state.ts';
import type { Aids } from './aids.ts';
import type { Scope } from './scope.ts';
import type { Temps } from './temps.ts';

/** What all jobs of a build share. */
export interface JobContext {
  scope: Scope;
  aids: Aids;
  dryRun: boolean;
  verify: boolean;
}

export interface JobOrder {
  command: Command;
  job: Job;
  hooks: Hooks;
  priority: number;
  /** The ids of the jobs that made its inputs. */
  after: string[];
  /** In a dry run, says which input would be made first. */
  pendingInput?: string | undefined;
  temps: Pick<Temps, 'folder' | 'has' | 'get' | 'place' | 'makeFolder' | 'give' | 'copy'>;
  /** The digest of the files that the command's inputs name without holding. */
  indirect: string;
  history: Readonly<CommandHistory['jobs']>;
  /** Gives up the wait for a slot. */
  waiting: AbortSignal;
  onJob(event: JobEvent): void;
  /** Hears that the job is not a hit, before it runs. */
  onMiss?: (() => void) | undefined;
}

/** Settles one job, and offers its outputs to those that follow. */
export type Settle = (order: JobOrder) => Promise<JobResult>;

/** What verifying a job found wrong. */
export interface Mismatch {
  job: JobLabel;
  message: string;
  fix: string;
}

/** What one attempt at a job found out, whether or not its result is used. */
export interface Attempt {
  job: Job;
  reads: Digest[];
  /** The key and the reads of its result, if it has one. `run` is there unless that was a hit. */
  result?: Pick<JobHistory, 'key' | 'reads' | 'variables'> & { run?: Pick<JobHistory, 'reason' | 'ms' | 'memory'> };
  volatile?: string | undefined;
  /** A path that changed while it was read. */
  unsteady?: string | undefined;
  mismatches: Mismatch[];
}

export interface JobResult {
  /** The one whose result this is: the job that was ordered, or a fallback. */
  job: Job;
  event: JobEvent;
  exitStatus: number;
  /** Of a job that ran, the outputs lie in the scratch folder. Of a hit, they are still in the cache. */
  record: JobRecord;
  attempts: Attempt[];
}

/** For a job whose failure is not the command's, since another run will speak for it. */
export function onTrial(order: JobOrder): JobOrder {
  return { ...order, onJob: (event) => order.onJob(event.status === 'failed' ? { ...event, status: 'ran' } : event) };
}

export function jobId(command: Command, job: Job): string {
  return `${command.outputs[0]}: ${nameOf(job)}`;
}

export function labelOf(command: Command, job: Job): JobLabel {
  const { arch, step, subject } = job;
  return { id: jobId(command, job), target: command.target, source: command.source, arch, step, subject };
}
