import { mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { jsonLines, sandbox } from './support/index.ts';
import { launched, sameAsClang } from './support/oracle.ts';

const FILES = { 'm.c': '#include "n.h"\n#warning mind\nint main() { return N + M; }', 'late/n.h': '#define N 1' };
const COMPILE = ['clang-19', '@flags.rsp', '-Iearly', '-Ilate', '-MD', '-c', 'm.c', '-o', 'out/m.o'];
const project = () => sandbox({ ...FILES, 'flags.rsp': '-DM=0', 'out/.keep': '' });

/** Runs the launcher, and tells whether it was answered without a plan. */
async function run(box, argv = COMPILE, options = {}) {
  const result = await launched(box, argv, options);
  const events = jsonLines(readFileSync(join(box.home, 'launcher.log'), 'utf8'));
  return { ...result, replayed: events.some(({ step }) => step === 'command') };
}

describe('a command that the launcher has seen', () => {
  test('gets its files and warnings again without a plan, also after a touch, and counts as a hit', async () => {
    const box = project();
    const cold = await run(box);
    const made = box.digests('out');
    box.write({ 'out/m.o': null, 'out/m.d': 'spoilt', ...FILES });
    const warm = await run(box, COMPILE, { env: { MAKEFLAGS: 'k' } });
    expect([cold.replayed, warm.replayed, warm.processes]).toEqual([false, true, []]);
    expect([warm.status, warm.stderr, box.digests('out')]).toEqual([0, cold.stderr, made]);
    expect(warm.stderr).toContain('mind');
    expect(JSON.parse((await box.offload(['cache', 'stats', '--json'])).stdout)).toMatchObject({ hits: 1, misses: 1 });
  });

  test('sees each kind of change', async () => {
    const box = project();
    await run(box);
    for (const [files, env, value] of [
      [{ 'late/n.h': '#define N 2' }, {}, 2],
      [{ 'early/n.h': '#define N 3' }, {}, 3],
      [{ 'flags.rsp': '-DM=1' }, {}, 4],
      [{}, { CCC_OVERRIDE_OPTIONS: '#s/-DM=1/-DM=2/' }, 5],
    ]) {
      box.write(files);
      expect((await run(box, COMPILE, { env })).replayed).toBe(false);
      await box.output(['clang-19', 'out/m.o', '-o', 'app']);
      expect((await box.exec(['./app'])).status).toBe(value);
    }
  });

  test('goes the long way if its blobs are gone, or its output is no longer a plain file', async () => {
    const box = project();
    await run(box);
    const made = box.digests('out');
    rmSync(join(box.cache, 'offload-v1/blobs'), { recursive: true });
    box.write({ 'out/m.o': null });
    expect((await run(box)).replayed).toBe(false);
    expect(box.digests('out')).toEqual(made);

    box.write({ 'out/m.o': null });
    symlinkSync('/dev/null', box.path('out/m.o'));
    expect((await run(box)).passedThrough).toBe('its output is not a file');
    box.write({ out: null });
    expect(await run(box)).toMatchObject({ replayed: false, status: 1 });
  });

  test('is never replayed if a script chooses it, or the time is in it', async () => {
    const box = sandbox({
      'm.c': 'int n = N;',
      'time.c': 'char t[] = __TIME__;',
      'bin/clang': '#!/bin/sh\nexec clang-19 $(cat choice) "$@"\n',
      choice: '-DN=1',
    });
    for (const argv of [
      ['bin/clang', '-c', 'm.c'],
      ['clang-19', '-c', 'time.c'],
    ]) {
      expect((await run(box, argv)).status).toBe(0);
      expect((await run(box, argv)).replayed).toBe(false);
    }
  });
});

describe("GCC's compiles", () => {
  for (const line of ['gcc -O2 -MD -MP -MT goal -MF deps', 'g++ -g -x c++ -MMD -Wall -o other.o']) {
    test(`${line} gives GCC's files and messages, and runs once`, async () => {
      const box = sandbox({ ...FILES, 'm.c': `#include <stddef.h>\n${FILES['m.c']}` });
      const argv = [...line.split(' '), '-DM=0', '-Ilate', '-c', 'm.c'];
      const words = (name) => box.read(name).split(/[\s\\]+/);
      await box.output(argv);
      const [object, depfile] = line.startsWith('gcc') ? ['m.o', 'deps'] : ['other.o', 'other.d'];
      const plain = [box.digest(object), words(depfile)];
      for (const isWarm of [false, true]) {
        box.write({ [object]: null, [depfile]: null });
        const { passedThrough, processes, stderr } = await run(box, argv);
        expect([passedThrough, processes.length === 0]).toEqual([undefined, isWarm]);
        expect([box.digest(object), words(depfile)]).toEqual(plain);
        expect(stderr).toContain('#warning mind');
      }
    });
  }

  test("see a header that comes first, and end with GCC's error", async () => {
    const box = sandbox(FILES);
    const argv = ['gcc', '-DM=0', '-Iearly', '-Ilate', '-c', 'm.c'];
    await run(box, argv);
    mkdirSync(box.path('early'));
    box.write({ 'early/n.h': '#error first', 'm.o': null });
    expect((await sameAsClang(box, argv)).stderr).toContain('#error first');
  });
});
