import { expect, test } from 'vitest';
import { cutHead } from './host-head.ts';

const FIRST = '# 1 "k.cu"\n';
const library = (name, text = '') => `# 1 "/sdk/${name}" 3\n${text}int ${name};\n`;
const own = (name, text = '') => `# 1 "${name}"\n${text}int own;\n`;
const cut = (...parts) => cutHead(FIRST + parts.join(''), ['/sdk']);

test("the head ends with the last library header before the source's own code", () => {
  const head = library('a') + own('common.h') + library('b');
  const rest = own('common.h') + own('k.h') + own('k.cu') + library('late') + own('k.cu');
  expect(cut(head, rest)).toEqual({ head, rest: FIRST + rest });
});

test('the rest repeats what silences warnings', () => {
  const pragmas = '#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored "-Wunused"\n';
  const late = own('k.h', '#pragma GCC diagnostic pop\n') + own('k.cu');
  expect(cut(library('a', pragmas), late).rest).toBe(FIRST + pragmas + late);
});

test.each(['pack(1)', 'GCC diagnostic error "-Wshadow"', 'GCC optimize("O0")', 'GCC visibility push ( hidden )'])(
  'the head ends before #pragma %s',
  (pragma) => {
    const rest = own('common.h', `#pragma ${pragma}\n`) + library('b') + own('k.cu');
    expect(cut(library('a'), rest)).toEqual({ head: library('a'), rest: FIRST + rest });
  },
);

test('without a place to cut, all is in the rest', () => {
  const text = library('a', '#pragma weak a\n') + own('k.cu');
  expect(cut(text)).toEqual({ head: '', rest: FIRST + text });
});
