import { mkdirSync, rmSync, statSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AWKWARD, FEW, invented, MANY, mutated, text, workshop } from '../../../../test/support/fuzz.ts';
import { withThinMembers } from './thin-archive.ts';

const { cwd, path, make, read, write } = workshop();
mkdirSync(path('sub'));
write('a.c', 'int a;');
make('clang-19', '-c', 'a.c');

function peek(name) {
  try {
    return statSync(path(name)).isFile() ? 'file' : 'folder';
  } catch {
    return undefined;
  }
}
const membersOf = (archive) => withThinMembers([archive], { root: cwd, peek }).slice(1);
const plain = (name) => name.replace(/^\.\//, '');

function archived(tool, flags, names) {
  for (const name of names) write(name, read('a.o'));
  rmSync(path('thin.a'), { force: true });
  make(tool, flags, 'thin.a', ...names);
  return read('thin.a');
}

test.each(['ar', 'llvm-ar-19'])('the members of what %s makes are found, with a table of symbols or none', (tool) => {
  const name = fc.tuple(fc.constantFrom('m', 'sub/m'), text(AWKWARD, 30)).map((parts) => `${parts.join('')}.o`);
  const property = fc.property(
    fc.uniqueArray(name, { minLength: 1 }),
    fc.constantFrom('qcT', 'qcST'),
    (names, flags) => {
      archived(tool, flags, names);
      expect(membersOf('thin.a').map(plain)).toEqual(names);
    },
  );
  fc.assert(property, FEW);
});

test('a damaged archive gives paths, made only of what it held', () => {
  const samples = ['ar', 'llvm-ar-19'].map((tool) => archived(tool, 'qcT', ['one.o', 'sub/two.o']));
  const property = fc.property(mutated(...samples), (bytes) => {
    write('damaged.a', bytes);
    const members = membersOf('damaged.a');
    expect(invented(members, `./\ufffd${bytes}`)).toEqual([]);
    expect(members.filter((member) => member.includes('\0'))).toEqual([]);
  });
  fc.assert(property, MANY);
});

test('an archive that names itself in several ways is read once', () => {
  const names = 'sub/../self.a/\n./self.a/\n';
  write('self.a', `!<thin>\n${'//'.padEnd(48)}${String(names.length).padEnd(10)}\`\n${names}`);
  expect(membersOf('self.a').map(plain)).toContain('sub/../self.a');
  expect(membersOf('self.a').length).toBeLessThanOrEqual(2);
});
