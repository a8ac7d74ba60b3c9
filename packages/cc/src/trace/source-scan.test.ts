import fc from 'fast-check';
import { expect, test } from 'vitest';
import { invented, MANY, mutated, text } from '../../../../test/support/fuzz.ts';
import { findProbes } from './probes.ts';
import { scanSource } from './source-scan.ts';

const SOURCE = '#include "a.h" // b\n#if __has_include(<c/d.h>) /* e */\n#include_next <f.h>\n#endif\n';

async function namesIn(source) {
  const scan = scanSource(source);
  const directives = scan.probes.map((line) => ['a.c', line]);
  const { probes } = await findProbes(directives, async () => []);
  return [...scan.includes, ...probes].map(({ name }) => name);
}

test('a damaged source gives names, made only of what it held', async () => {
  expect(await namesIn(SOURCE)).toEqual(['a.h', 'f.h', 'c/d.h']);
  const sources = fc.oneof(mutated(SOURCE).map(String), text(' "\\\n:#<>/*include', 300));
  const property = fc.asyncProperty(sources, async (input) => {
    expect(invented(await namesIn(input), input)).toEqual([]);
  });
  await fc.assert(property, MANY);
});
