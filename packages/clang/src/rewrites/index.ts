import { includePathOf } from '@offload/cc';
import type { DriverCommand, Job, Plan, Reader } from '@offload/plugin';
import { splitCc1 } from '../driver/cc1.ts';
import type { Listing } from '../driver/listing.ts';
import { splitKernels } from '../kernels/index.ts';
import { bundleInProcess } from './bundler.ts';
import { choosePreamble, forcedByUser, type PreambleChoice, preambleObstacle } from './choose-preamble.ts';
import { addFingerprint } from './fingerprint.ts';
import { NoVerdict } from './headers-alone.ts';
import { splitHost } from './host-split.ts';
import { isOffloadCompile, withPreamble } from './preamble.ts';
import { applyRewrite, type Compile } from './rewrite.ts';
import { stageDevice } from './staged-device.ts';

export type Wishes = Pick<DriverCommand, 'exact' | 'precompile' | 'splitKernels'>;

type RewrittenJobs = Pick<Plan, 'jobs' | 'advice' | 'alwaysRuns'> & { notes: string[]; warnings: string };

/** Rewrites the driver's jobs into ones that do less work. What applies depends on the source and its flags alone. */
export async function rewrite(listed: Job[], listing: Listing, wishes: Wishes, reader: Reader): Promise<RewrittenJobs> {
  if (!listed.some(isOffloadCompile)) return { jobs: listed, notes: [], warnings: '' };
  const clang = listing.version ?? 0;
  const notes = new Set<string>();
  const { choices, alwaysRuns } = await choosePreambles(listed, wishes, clang, reader);
  const compile: Compile = (job) => {
    const prefix = isOffloadCompile(job) && !job.strategy ? choices.get(choiceId(job, clang))?.preamble : undefined;
    const precompiled = typeof prefix === 'object' ? withPreamble(job, prefix) : prefix;
    if (typeof precompiled === 'string') notes.add(`the preamble is off: ${precompiled}`);
    return typeof precompiled === 'object' ? precompiled : job;
  };

  let jobs = await Promise.all(listed.map((job) => bundleInProcess(job, reader)));
  jobs = applyRewrite('the host split', jobs, (job) => splitHost(job, compile), notes);
  jobs = applyRewrite('the staged device compile', jobs, (job) => stageDevice(job, listed, compile), notes);
  if (wishes.splitKernels) jobs = splitKernels(jobs, clang, wishes.exact, notes);
  jobs = applyRewrite('the fingerprint', jobs, (job) => addFingerprint(job, compile), notes).map(compile);

  const all = [...choices.values()];
  for (const note of all.flatMap(({ notes, advice }) => (advice ? [...notes, advice] : notes))) notes.add(note);
  const warnings = [...new Set(all.flatMap((choice) => choice.warnings))].map((text) => `offload: warning: ${text}\n`);
  const advice = all.find((choice) => choice.advice)?.advice;
  return { jobs, notes: [...notes], warnings: warnings.join(''), advice, alwaysRuns };
}

async function choosePreambles(
  jobs: readonly Job[],
  { exact, precompile = [] }: Wishes,
  clang: number,
  reader: Reader,
): Promise<{ choices: Map<string, PreambleChoice>; alwaysRuns: string | undefined }> {
  const choices = new Map<string, PreambleChoice>();
  const none = (reason: string): PreambleChoice => ({ preamble: reason, notes: [], warnings: [] });
  let alwaysRuns: string | undefined;
  for (const job of jobs.filter(isOffloadCompile)) {
    const id = choiceId(job, clang);
    if (choices.has(id)) continue;
    try {
      choices.set(id, exact ? none('the build is exact') : await choosePreamble(job, precompile, clang, reader));
    } catch (error) {
      if (!(error instanceof NoVerdict)) throw error;
      alwaysRuns = error.message;
      choices.set(id, none(alwaysRuns));
    }
  }
  return { choices, alwaysRuns };
}

/** Jobs of one source share their choice, unless `-Xarch_` gives one of them options of its own. */
function choiceId(job: Job, clang: number): string {
  const { quoted, angled } = includePathOf(job.args);
  return JSON.stringify([splitCc1(job).input, quoted, angled, forcedByUser(job), preambleObstacle(job, clang)]);
}
