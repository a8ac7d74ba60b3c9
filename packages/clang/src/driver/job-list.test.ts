import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AWKWARD, FEW, invented, MANY, mutated, text, workshop } from '../../../../test/support/fuzz.ts';
import { parseJobList } from './job-list.ts';

const { run } = workshop();
const listing = (...args) => run('clang-19', '-###', ...args).stderr;

test("arguments come back from clang's -### as they went in", () => {
  const property = fc.property(fc.array(text(`${AWKWARD}\\\n\t`), { minLength: 10, maxLength: 30 }), (values) => {
    const list = parseJobList(listing('-c', '-xc', '/dev/null', ...values.map((value) => `-D${value}`)));
    expect(list.commands[0].filter((_, index, line) => line[index - 1] === '-D')).toEqual(values);
    expect(list).toMatchObject({ version: 19, messages: '' });
  });
  fc.assert(property, FEW);
});

const HIP = ['-nogpuinc', '-nogpulib', '--offload-arch=gfx90a', '-xhip', '/dev/null'];
const SAMPLES = [listing('-c', '-DA="\\\n', ...HIP), listing('-fgpu-rdc', '-fhip-dump-offload-linker-script', ...HIP)];

test('a list that is cut short gives no command but the first ones, or the start of the next', () => {
  const [sample] = SAMPLES;
  const whole = parseJobList(sample).commands;
  expect(whole.length).toBeGreaterThan(2);
  for (let length = 0; length < sample.length; length += 7) {
    const { commands } = parseJobList(sample.slice(0, length));
    expect(commands).toEqual(commands.map((argv, index) => whole[index].slice(0, argv.length)));
  }
});

test('a damaged list gives a result, made only of what it held', () => {
  const property = fc.property(fc.oneof(mutated(...SAMPLES).map(String), text(' "\\\n:#a', 300)), (input) => {
    expect(invented(parseJobList(input).commands.flat(), input)).toEqual([]);
  });
  fc.assert(property, MANY);
});
