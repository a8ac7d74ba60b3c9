import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MANY, text, workshop } from '../../../../test/support/fuzz.ts';
import { splitShellLine } from './shell-line.ts';

const { run, write } = workshop();

test('a line that we split is split alike by sh', () => {
  write('a', '');
  const lines = fc.sample(text('ab  ""\'\'\\$`*#~=,é;', 10), MANY);
  const understood = lines.filter((line) => splitShellLine(line) !== undefined);
  expect(understood.length).toBeGreaterThan(lines.length / 20);
  write('lines.sh', understood.map((line) => `printf '<%s>' x ${line}\necho\n`).join(''));
  const ours = understood.map(
    (line) =>
      `<x>${splitShellLine(line)
        .map((word) => `<${word}>`)
        .join('')}\n`,
  );
  expect(run('sh', 'lines.sh').stdout).toBe(ours.join(''));
});

test.each(['a $b', 'a "$b"', 'a "`b`"', 'a; b', 'a > b', 'a *', 'a ~', 'a #b', 'a "b', 'a {b,c}', 'a\nb'])(
  '%j needs a shell',
  (line) => expect(splitShellLine(line)).toBeUndefined(),
);
