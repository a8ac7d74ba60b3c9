import { findPrefix, includePathOf, type Prefix, valuesOf } from '@offload/cc';
import type { Job, Reader } from '@offload/plugin';
import { FORCED_WRAPPER, splitCc1, toolchainFolders } from '../driver/cc1.ts';
import type { Listing } from '../driver/listing.ts';
import { splitHost } from './host-split.ts';
import { trapHostCalls } from './lost-diagnostics.ts';
import { isOffloadCompile, preambleObstacle, usePreamble } from './preamble.ts';
import { NoVerdict, passesGuard } from './preamble-guard.ts';
import { applyRewrite, type Rewritten } from './rewrite.ts';
import { stageDevice } from './staged-device.ts';

/** Rewrites the driver's jobs into ones that do less work. What applies depends on the source and its flags alone. */
export async function rewrite(
  jobs: Job[],
  listing: Listing,
  exact: boolean,
  reader: Reader,
): Promise<{ jobs: Job[]; notes: string[]; volatile?: string | undefined }> {
  const notes = new Set<string>();
  if (!jobs.some(isOffloadCompile)) return { jobs, notes: [] };
  const split = applyRewrite('the host split', jobs, splitHost, notes);
  const staged = applyRewrite('the staged device compile', split, stageDevice, notes);

  const prefixes = new Map<string, Prefix | string>();
  let volatile: string | undefined;
  for (const job of jobs.filter(isOffloadCompile)) {
    const id = prefixId(job);
    if (prefixes.has(id)) continue;
    try {
      prefixes.set(id, exact ? 'the build is exact' : await prefixFor(job, listing, reader));
    } catch (error) {
      if (!(error instanceof NoVerdict)) throw error;
      volatile = error.message;
      prefixes.set(id, volatile);
    }
  }
  const withPreamble = (job: Job): Rewritten => {
    if (job.fallback) {
      const [instead = job.fallback.job] = applyRewrite('the preamble', [job.fallback.job], withPreamble, notes);
      // Of a staged compile, only the back end runs the passes that the trap needs.
      return [{ ...(instead.aid ? trapHostCalls(job) : job), fallback: { ...job.fallback, job: instead } }];
    }
    const prefix = isOffloadCompile(job) ? prefixes.get(prefixId(job)) : undefined;
    return typeof prefix === 'object' ? (preambleObstacle(job) ?? usePreamble(job, prefix)) : prefix;
  };
  return { jobs: applyRewrite('the preamble', staged, withPreamble, notes), notes: [...notes], volatile };
}

/** Jobs of one source share their prefix, unless `-Xarch_` gives one of them options of its own. */
function prefixId(job: Job): string {
  const { quoted, angled } = includePathOf(job.args);
  return JSON.stringify([splitCc1(job).input, quoted, angled, forcedByUser(job), preambleObstacle(job)]);
}

function forcedByUser(job: Job): boolean {
  return job.args.includes('-imacros') || valuesOf(job.args, '-include').some((name) => !FORCED_WRAPPER.test(name));
}

async function prefixFor(job: Job, listing: Listing, reader: Reader): Promise<Prefix | string> {
  const obstacle = preambleObstacle(job) ?? (job.args.includes('-imacros') ? '-imacros' : undefined);
  if (obstacle) return obstacle;
  // A header that the user forces in comes before the source's own includes, and may define anything.
  const prefix = forcedByUser(job)
    ? { headers: [], guards: [] }
    : findPrefix(String(splitCc1(job).input), includePathOf(job.args), toolchainFolders(job.args), reader);
  const faithful = await passesGuard(job, prefix.headers, listing.version ?? 0, reader);
  return faithful ? prefix : "this SDK's headers compile differently when precompiled";
}
