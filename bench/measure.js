import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

/** @typedef {{ wall: number, cpu: number }} Time In seconds. */

// It triples Node's start-up, and has nothing to do with either tool.
const { NODE_EXTRA_CA_CERTS: _, ...ENV } = process.env;
const TICKS_PER_SECOND = 100;

export { ENV };

/** The CPU time of all children that have ended, and of theirs. */
function childSeconds() {
  const fields = readFileSync('/proc/self/stat', 'utf8').split(') ').at(-1)?.split(' ') ?? [];
  return (Number(fields[13]) + Number(fields[14])) / TICKS_PER_SECOND;
}

/**
 * Runs a command, which must succeed.
 * @param {string[]} argv
 * @param {string} cwd
 * @param {Record<string, string>} env
 * @returns {Time & { stdout: string, stderr: string }}
 */
export function measure([program = '', ...args], cwd, env = {}) {
  const [cpu, start] = [childSeconds(), performance.now()];
  const { status, stdout, stderr } = spawnSync(program, args, {
    cwd,
    env: { ...ENV, ...env },
    encoding: 'utf8',
    maxBuffer: 1 << 30,
  });
  const wall = (performance.now() - start) / 1000;
  if (status !== 0) throw new Error(`${[program, ...args].join(' ')} failed in ${cwd}:\n${stdout}${stderr}`);
  return { wall, cpu: childSeconds() - cpu, stdout, stderr };
}

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
}
