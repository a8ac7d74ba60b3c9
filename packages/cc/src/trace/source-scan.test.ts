import fc from 'fast-check';
import { expect, test } from 'vitest';
import { invented, MANY, mutated, text } from '../../../../test/support/fuzz.ts';
import { scanSource } from './source-scan.ts';

const SOURCE = '#include "a.h" // b\n#if __has_include(<c/d.h>) /* e */\n#include_next <f.h>\n#endif\n';

test('a damaged source gives names, made only of what it held', () => {
  const namesIn = (source) => scanSource(source).includes.map(({ name }) => name);
  expect(namesIn(SOURCE)).toContain('c/d.h');
  const property = fc.property(fc.oneof(mutated(SOURCE).map(String), text(' "\\\n:#<>/*include', 300)), (input) => {
    expect(invented(namesIn(input), input)).toEqual([]);
  });
  fc.assert(property, MANY);
});
