import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { compiles, jsonLines } from './sandbox.ts';

/** The distinct messages in a compiler's output. */
export function messagesIn(stderr) {
  return [...new Set(stderr.split('\n').filter((line) => /\b(?:warning|error|note|remark): /.test(line)))].sort();
}

/** The same for a build. */
export function messagesOf({ diagnostics }) {
  return messagesIn(diagnostics.map(({ text }) => text).join('\n'));
}

/** The command of each job that a build started. */
export function commands({ events }) {
  return events.flatMap(({ type, command }) => (type === 'job-start' ? [command] : []));
}

/** Runs a command through `offload cc`. `jobs` are those that started, and `passedThrough` is the reason, if it did. */
export async function launched(box, argv, { env, ...options } = {}) {
  const log = join(box.home, 'launcher.log');
  writeFileSync(log, '');
  const result = await box.offload(['cc', ...argv], { ...options, env: { ...env, OFFLOAD_LOG: log } });
  const events = jsonLines(readFileSync(log, 'utf8'));
  const jobs = events.filter((event) => event.type === 'job-start');
  const ran = events.filter((event) => event.status === 'ran');
  const passedThrough = events.find((event) => event.type === 'pass-through')?.reason;
  return {
    ...result,
    events,
    jobs,
    passedThrough,
    steps: ran.map(({ step, arch }) => (arch ? `${step} ${arch}` : step)).sort(),
  };
}

/**
 * Holds the launcher, cold and then warm, to plain clang: the same files, bytes, output, status and messages.
 * Gives the cold run, with `made`, the names of the new files. The warm run's files stay.
 */
export async function sameAsClang(box, argv, { passesThrough = false, ...options } = {}) {
  const before = box.digests('.');
  let made = [];
  async function observe(run) {
    for (const name of made) rmSync(box.path(name));
    const result = await run();
    const files = Object.entries(box.digests('.')).filter(([name, digest]) => before[name] !== digest);
    made = files.map(([name]) => name);
    return [result, { files, status: result.status, stdout: result.stdout, messages: messagesIn(result.stderr) }];
  }

  const [, plain] = await observe(() => box.exec(argv, options));
  const [cold, coldEffects] = await observe(() => launched(box, argv, options));
  expect(cold.passedThrough !== undefined, `passed through: ${cold.passedThrough}`).toBe(passesThrough);
  expect(coldEffects).toEqual(plain);
  const [warm, warmEffects] = await observe(() => launched(box, argv, options));
  expect(warmEffects).toEqual(plain);
  if (plain.status === 0) expect(compiles(warm.processes)).toEqual([]);
  return { ...cold, made };
}

/** The arguments of the job that reads the source for one arch, or for the host. */
export function frontEnd({ jobs }, arch) {
  const job = jobs.find((job) => job.arch === arch && ['compile', 'parse'].includes(job.step));
  expect(job, `a compile for ${arch ?? 'the host'}`).toBeDefined();
  return job.command;
}
