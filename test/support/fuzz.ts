// For the unit tests of our parsers. FUZZ_SEED and FUZZ_RUNS change the random inputs.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll } from 'vitest';

const seed = Number(process.env.FUZZ_SEED ?? 1);
export const MANY = { seed, numRuns: Number(process.env.FUZZ_RUNS ?? 1000) };
/** For a property that starts a real tool. */
export const FEW = { seed, numRuns: Math.ceil(MANY.numRuns / 70) };

export const AWKWARD = ' "\'$#:;,=@%*é漢-a';
export const text = (characters, maxLength = 12) =>
  fc.string({ unit: fc.constantFrom(...characters), minLength: 1, maxLength });

/** A folder for one file of tests, in which real tools make samples. `make` must succeed. */
export function workshop() {
  const cwd = mkdtempSync(join(tmpdir(), 'offload-test-'));
  afterAll(() => rmSync(cwd, { recursive: true }));
  const path = (name) => join(cwd, name);
  const run = (tool, ...args) => spawnSync(tool, args, { cwd, encoding: 'utf8' });
  function make(...argv) {
    const { status, stdout, stderr, error } = run(...argv);
    if (status !== 0) throw error ?? new Error(`${argv.join(' ')}:\n${stderr}`);
    return stdout;
  }
  const read = (name) => readFileSync(path(name));
  return { cwd, path, run, make, read, write: (name, data) => writeFileSync(path(name), data) };
}

/** Zero, one, and the largest numbers, as fields of each width. */
const EXTREMES = ['00', '01', 'ff', '0000', 'ffff', '00000000', 'ffffff7f', '00000040', 'ffffffffff7f0000'].map((hex) =>
  Buffer.from(hex, 'hex'),
);

function overwritten(sample, at, bytes) {
  const copy = Buffer.from(sample);
  Buffer.from(bytes).copy(copy, at);
  return copy;
}

const place = fc.noBias(fc.nat(1 << 24));
const piece = fc.oneof(fc.constantFrom(...EXTREMES), fc.uint8Array({ minLength: 1, maxLength: 4 }));
const MUTATIONS = [
  (sample, at, _, bytes) => overwritten(sample, at, bytes),
  (sample, at, _, bytes) => Buffer.concat([sample.subarray(0, at), bytes, sample.subarray(at)]),
  (sample, at, from) => overwritten(sample, at, sample.subarray(from, from + 8)),
  // It drops a stretch, or repeats one.
  (sample, at, from) => Buffer.concat([sample.subarray(0, at), sample.subarray(from)]),
  (sample, at) => sample.subarray(0, at),
];

/** Valid samples after a few changes, and now and then random bytes. */
export function mutated(...samples) {
  const changes = fc.array(fc.tuple(fc.constantFrom(...MUTATIONS), place, place, piece), {
    minLength: 1,
    maxLength: 4,
  });
  const apply = (sample, [mutate, at, from, bytes]) =>
    mutate(sample, at % (sample.length + 1), from % (sample.length + 1), bytes);
  const near = fc
    .tuple(fc.constantFrom(...samples), changes)
    .map(([sample, all]) => all.reduce(apply, Buffer.from(sample)));
  const random = fc.uint8Array({ maxLength: 300, size: 'max' }).map((bytes) => Buffer.from(bytes));
  return fc.oneof({ arbitrary: near, weight: 9 }, { arbitrary: random, weight: 1 });
}

/** The sample with each extreme in each place where a field could be. Chance seldom hits the one that is a count. */
export function* withExtremeFields(sample) {
  for (let at = 0; at < sample.length; at += 2) for (const bytes of EXTREMES) yield overwritten(sample, at, bytes);
}

/** The characters of some words that their input doesn't hold. A parser may make a space of a continued line. */
export function invented(words, input) {
  return [...words.join('')].filter((character) => character !== ' ' && !input.includes(character));
}
