import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatDepfile, parseDepfile, parseLinkerDepfile, scanSource, splitResponseFile } from '@offload/cc';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { parseJobList } from './driver/job-list.ts';

const cwd = mkdtempSync(join(tmpdir(), 'offload-test-'));
afterAll(() => rmSync(cwd, { recursive: true }));
const clang = (...args) => spawnSync('clang-19', args, { cwd, encoding: 'utf8' });
const text = (characters, maxLength = 12) =>
  fc.string({ unit: fc.constantFrom(...characters), minLength: 1, maxLength });
const AWKWARD = ' "\'$#:;,=@%*é漢-a';
const OPTIONS = { seed: 1, numRuns: 15 };

const definesIn = (stderr) => parseJobList(stderr).commands[0].filter((_, index, line) => line[index - 1] === '-D');

test("arguments come back from clang's -### as they went in", () => {
  const property = fc.property(fc.array(text(`${AWKWARD}\\\n\t`), { minLength: 10, maxLength: 30 }), (values) => {
    const { stderr } = clang('-###', '-c', '-xc', '/dev/null', ...values.map((value) => `-D${value}`));
    expect(definesIn(stderr)).toEqual(values);
    expect(parseJobList(stderr)).toMatchObject({ version: 19, messages: '' });
  });
  fc.assert(property, OPTIONS);
});

test('a response file is split as clang splits it', () => {
  const property = fc.property(text(' \t\r\n\\"\'aé', 200), (content) => {
    writeFileSync(join(cwd, 'args'), `-c -xc /dev/null ${content.replaceAll('a', '-Da')}`);
    expect(clang('-###', ...splitResponseFile(readFileSync(join(cwd, 'args'), 'utf8'))).stderr).toBe(
      clang('-###', '@args').stderr,
    );
  });
  fc.assert(property, OPTIONS);
});

test("clang's depfiles are read, and written again to the letter", () => {
  const property = fc.property(fc.uniqueArray(text(AWKWARD, 30), { minLength: 5 }), (stems) => {
    const names = stems.map((stem) => `h${stem}.h`);
    for (const name of names) writeFileSync(join(cwd, name), '');
    writeFileSync(join(cwd, 'a.c'), names.map((name) => `#include <${name}>\n`).join(''));
    const { stdout } = clang('-M', '-MP', '-I.', 'a.c');
    expect(parseDepfile(stdout)).toEqual(['a.c', ...names]);
    expect(formatDepfile(['a.o'], parseDepfile(stdout), true)).toBe(stdout);
  });
  fc.assert(property, OPTIONS);
});

test.each(['bfd', 'gold', 'lld'])("%s's depfiles are read", (linker) => {
  const property = fc.property(fc.uniqueArray(text(AWKWARD), { minLength: 3 }), (stems) => {
    const names = stems.map((stem) => `l${stem}.a`);
    for (const name of names) writeFileSync(join(cwd, name), '!<arch>\n');
    clang(
      `-fuse-ld=${linker}`,
      '-shared',
      '-nostdlib',
      '-xc',
      '/dev/null',
      '-xnone',
      ...names,
      '-Wl,--dependency-file=link.d',
    );
    const read = parseLinkerDepfile(readFileSync(join(cwd, 'link.d'), 'utf8'), (path) => names.includes(path));
    expect(read).toEqual(expect.arrayContaining(names));
  });
  fc.assert(property, { ...OPTIONS, numRuns: 5 });
});

test('arbitrary bytes give every parser a result, made only of what they held', () => {
  const bytes = fc.oneof(
    fc.uint8Array({ maxLength: 300 }).map((array) => new TextDecoder().decode(array)),
    text(' "\\\n:#<>/*include', 300),
  );
  const property = fc.property(bytes, (input) => {
    const words = [
      ...parseJobList(input).commands.flat(),
      ...parseDepfile(input),
      ...parseLinkerDepfile(input, () => false),
      ...splitResponseFile(input),
      ...scanSource(input).lookups.map(({ name }) => name),
    ];
    expect([...words.join('')].filter((character) => !input.includes(character) && character !== ' ')).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
