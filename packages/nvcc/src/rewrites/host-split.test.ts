import { expect, test } from 'vitest';
import { withoutDeviceCode } from './host-split.ts';

test('device code is emptied, nested blocks too, and no line moves', () => {
  expect(withoutDeviceCode('a\n#if 0\nb\n#if 0\nc\n#endif\nd\n#endif\ne\n#if 1\nf\n#endif\n')).toBe(
    'a\n#if 0\n\n\n\n\n\n#endif\ne\n#if 1\nf\n#endif\n',
  );
});

test.each(['#if 0\na\n#else\nb\n#endif\n', '#if 0\na\n'])('%j stays whole', (text) => {
  expect(withoutDeviceCode(text)).toBe(text);
});
