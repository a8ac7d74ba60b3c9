import { includePathOf } from '@offload/cc';
import type { DriverCommand, Job, Plan, Reader } from '@offload/plugin';
import { splitCc1 } from '../driver/cc1.ts';
import type { Listing } from '../driver/listing.ts';
import { KERNEL_HOOKS, splitKernels } from '../kernels/index.ts';
import { BUNDLE, bundleInProcess, writeBundle } from './bundler.ts';
import { choosePreamble, type PreambleChoice } from './choose-preamble.ts';
import { replaceSectionInFile } from './elf-section.ts';
import { addFingerprint, DIGEST_IR, digestIr } from './fingerprint.ts';
import { NoVerdict } from './headers-alone.ts';
import { EMBED, splitHost } from './host-split.ts';
import { trapHostCalls } from './lost-diagnostics.ts';
import { forcedByUser, isOffloadCompile, preambleObstacle, usePreamble } from './preamble.ts';
import { applyRewrite, type Rewritten } from './rewrite.ts';
import { compareCode } from './same-code.ts';
import { stageDevice } from './staged-device.ts';

export type Wishes = Pick<DriverCommand, 'exact' | 'precompile' | 'splitKernels'>;

/** The code that rewritten jobs refer to. */
export const REWRITE_HOOKS: Pick<Plan, 'builtIns' | 'compare' | 'divide'> = {
  ...KERNEL_HOOKS,
  compare: compareCode,
  builtIns: {
    ...KERNEL_HOOKS.builtIns,
    [BUNDLE]: writeBundle,
    [EMBED]: replaceSectionInFile,
    [DIGEST_IR]: digestIr,
  },
};

/** Rewrites the driver's jobs into ones that do less work. What applies depends on the source and its flags alone. */
export async function rewrite(
  jobs: Job[],
  listing: Listing,
  { exact, precompile = [], splitKernels: byKernel }: Wishes,
  reader: Reader,
): Promise<{ jobs: Job[]; notes: string[]; warnings: string; volatile?: string | undefined }> {
  const notes = new Set<string>();
  if (!jobs.some(isOffloadCompile)) return { jobs, notes: [], warnings: '' };
  const bundled = await Promise.all(jobs.map((job) => bundleInProcess(job, reader)));
  const split = applyRewrite('the host split', bundled, splitHost, notes);
  const staged = applyRewrite('the staged device compile', split, (job) => stageDevice(job, jobs), notes);
  const divided = byKernel ? splitKernels(staged, listing.version ?? 0, exact, notes) : staged;

  const choices = new Map<string, PreambleChoice>();
  const none = (reason: string): PreambleChoice => ({ preamble: reason, notes: [], warnings: [] });
  let volatile: string | undefined;
  for (const job of jobs.filter(isOffloadCompile)) {
    const id = choiceId(job);
    if (choices.has(id)) continue;
    try {
      choices.set(
        id,
        exact ? none('the build is exact') : await choosePreamble(job, precompile, listing.version ?? 0, reader),
      );
    } catch (error) {
      if (!(error instanceof NoVerdict)) throw error;
      volatile = error.message;
      choices.set(id, none(volatile));
    }
  }
  const withPreamble = (job: Job): Rewritten => {
    if (job.fallback) {
      const [instead = job.fallback.job] = applyRewrite('the preamble', [job.fallback.job], withPreamble, notes);
      // Of a staged compile, only the back end runs the passes that the trap needs.
      return [{ ...(instead.aid ? trapHostCalls(job) : job), fallback: { ...job.fallback, job: instead } }];
    }
    const { preamble, advice } = (isOffloadCompile(job) && choices.get(choiceId(job))) || {};
    return typeof preamble === 'object' ? usePreamble({ ...job, advice }, preamble) : preamble;
  };
  const precompiled = applyRewrite('the preamble', divided, withPreamble, notes);
  const rewritten = applyRewrite('the fingerprint', precompiled, addFingerprint, notes);

  const all = [...choices.values()];
  for (const note of all.flatMap(({ notes, advice }) => (advice ? [...notes, advice] : notes))) notes.add(note);
  const warnings = [...new Set(all.flatMap((choice) => choice.warnings))].map((text) => `offload: warning: ${text}\n`);
  return { jobs: rewritten, notes: [...notes], warnings: warnings.join(''), volatile };
}

/** Jobs of one source share their choice, unless `-Xarch_` gives one of them options of its own. */
function choiceId(job: Job): string {
  const { quoted, angled } = includePathOf(job.args);
  return JSON.stringify([splitCc1(job).input, quoted, angled, forcedByUser(job), preambleObstacle(job)]);
}
