import { mkdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workshop } from '../../../../test/support/fuzz.ts';
import { surelyAbsent } from './absences.ts';

const { cwd, path, write } = workshop();

test('a listing vouches only for names that are in it under no spelling', () => {
  mkdirSync(path('inc/sub'), { recursive: true });
  for (const name of ['inc/h7.h', 'inc/H8.h', 'inc/sub/h1.h', 'h9.h']) write(name, '');
  const names = Array.from({ length: 60 }, (_, index) => `h${index}.h`);
  const paths = [...names, ...names.map((name) => `inc/${name}`), 'inc/..', 'inc/sub', 'inc/sub/h1.h'].sort();
  const absent = surelyAbsent(cwd, paths);
  const others = ['h9.h', 'inc/..', 'inc/h7.h', 'inc/h8.h', 'inc/sub', 'inc/sub/h1.h'];
  expect(paths.filter((path) => !absent.includes(path))).toEqual(others);
});
