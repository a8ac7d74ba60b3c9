import { readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import {
  formatDepfile,
  includePathOf,
  isIntact,
  isUsersHeader,
  parseDepfile,
  type Spelling,
  valuesOf,
} from '@offload/cc';
import type { Job, Plan, Reader } from '@offload/plugin';
import { asPlainlyListed } from '../rewrites/own-header.ts';
import { isCc1, splitCc1 } from './cc1.ts';

type Fetch = (temp: string) => Promise<string>;

/** Writes each depfile that the caller asked for, as the union of what the host and all archs read. */
export function withDepfiles(plan: Plan, compiles: readonly string[][], spelling: Spelling): Plan {
  const requests = new Map(
    compiles.flatMap((line) => valuesOf(line, '-dependency-file').map((path) => [path, line] as const)),
  );
  if (requests.size === 0) return plan;

  async function write(jobs: readonly Job[], reader: Reader, fetch: Fetch): Promise<Plan> {
    const files: Record<string, string> = {};
    for (const [path, line] of requests) {
      const read = await filesReadFor(line, jobs, fetch);
      const lost = read.find((file) => reader.peek(file) !== 'file' && !isIntact(file));
      if (lost !== undefined) return { jobs: [], refused: 1, notice: `the name of ${lost} is not UTF-8` };
      const isOwn = isUsersHeader(line.at(-1) ?? '', includePathOf(line), reader.root);
      const isWanted = (file: string): boolean => line.includes('-sys-header-deps') || isOwn(file);
      const wanted = read.filter((file) => reader.peek(file) === 'file' && isWanted(file));
      files[path] = formatDepfile(
        valuesOf(line, '-MT').map(spelling.target),
        wanted.flatMap(spelling.files),
        line.includes('-MP'),
      );
    }
    return { jobs: [], write: files };
  }

  return afterLastStage(plan, isCc1, write);
}

/** Keeps the depfiles of some jobs for a last stage, since such a job may come in any. */
export function afterLastStage(
  plan: Plan,
  isKept: (job: Job) => boolean,
  last: (jobs: readonly Job[], reader: Reader, fetch: Fetch) => Promise<Plan>,
): Plan {
  const keepingDepfile = (job: Job): Job => ({
    ...job,
    outputs: isKept(job) && job.depfile ? [...job.outputs, job.depfile] : job.outputs,
    fallback: job.fallback && { ...job.fallback, job: keepingDepfile(job.fallback.job) },
    fingerprint: job.fingerprint && { ...job.fingerprint, job: keepingDepfile(job.fingerprint.job) },
  });
  const keeping = (stage: Plan, earlier: readonly Job[]): Plan => {
    const jobs = [...earlier, ...stage.jobs];
    const { next } = stage;
    return {
      ...stage,
      jobs: stage.jobs.map(keepingDepfile),
      next: async (reader, fetch) => (next ? keeping(await next(reader, fetch), jobs) : last(jobs, reader, fetch)),
    };
  };
  return keeping(plan, []);
}

/** The host's list comes first, in the order that plain clang would write it. */
async function filesReadFor(line: readonly string[], all: readonly Job[], fetch: Fetch): Promise<string[]> {
  const jobs = all.filter((job) => isCc1(job) && job.depfile && splitCc1(job).input === line.at(-1));
  const lists = [...jobs.filter((job) => !job.arch), ...jobs.filter((job) => job.arch)].map(async (job) => {
    const paths = asPlainlyListed(parseDepfile(readFileSync(await fetch(job.depfile ?? ''), 'utf8')), job);
    // What the job and its aids were given, or made, lies in folders of ours.
    const ours = (job: Job | undefined): string[] =>
      job ? [...Object.keys(job.given ?? {}), ...job.outputs, ...ours(job.aid)] : [];
    const names = job.aid ? ours(job) : [];
    return paths.filter((path) => !(/\/[0-9a-f]{16}$/.test(dirname(path)) && names.includes(basename(path))));
  });
  return [...new Set((await Promise.all(lists)).flat())];
}
