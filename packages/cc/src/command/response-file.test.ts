import { Problem } from '@offload/plugin';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FEW, invented, MANY, mutated, text, workshop } from '../../../../test/support/fuzz.ts';
import { expandResponseFiles, splitResponseFile } from './response-file.ts';

const { run, write } = workshop();
const listing = (...args) => run('clang-19', '-###', ...args).stderr;
const expand = (args, files) => expandResponseFiles(args, { text: (path) => files.get(path) });

test('a response file is split as clang splits it', () => {
  const property = fc.property(text(' \t\r\n\\"\'aé', 200), (content) => {
    const whole = `-c -xc /dev/null ${content.replaceAll('a', '-Da')}`;
    write('args', whole);
    expect(listing(...splitResponseFile(whole))).toBe(listing('@args'));
  });
  fc.assert(property, FEW);
});

test('a damaged one gives arguments, made only of what it held', () => {
  const property = fc.property(mutated('-DA="b c" \'-I d\'\r\n-DE=\\"f\\\\g\\" @more\n').map(String), (input) => {
    expect(invented(splitResponseFile(input), input)).toEqual([]);
  });
  fc.assert(property, MANY);
});

test('files that name each other are expanded in full, or refused if they form a circle', () => {
  const words = fc.array(fc.constantFrom('@a', '@b', '@c', '@none', '-x', '-y'), { maxLength: 4 });
  const property = fc.property(fc.record({ a: words, b: words, c: words }), (lists) => {
    const files = new Map(Object.entries(lists).map(([name, list]) => [name, list.join(' ')]));
    // Without a circle, three rounds leave no file's name.
    const step = (args) => args.flatMap((arg) => lists[arg.slice(1)] ?? arg);
    const expected = step(step(step(['@a'])));
    if (expected.some((arg) => files.has(arg.slice(1)))) expect(() => expand(['@a'], files)).toThrow(Problem);
    else expect(expand(['@a'], files)).toEqual(expected);
  });
  fc.assert(property, MANY);
});
