import { expect, test } from 'vitest';
import { toPairs } from './protocol.ts';

test('properties are sorted by name, and then by value', () => {
  const given = ['label=gpu', 'label=amd', 'label=x86', 'OSFamily=linux', 'label=big'].map((text) => text.split('='));
  expect(toPairs(given).map(({ value }) => value)).toEqual(['linux', 'amd', 'big', 'gpu', 'x86']);
});
