import { existsSync, rmSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FEW, MANY, mutated, withExtremeFields, workshop } from '../../../../test/support/fuzz.ts';
import { PRELUDE } from '../../../../test/support/sources.ts';
import { replaceSectionInFile } from './elf-section.ts';

const { path, make, read, write } = workshop();
write('k.hip', `${PRELUDE}__global__ void k() {}\n`);
write('placeholder', 'sixteen\x01\x02bytes\x03\x04');

/** The object with `content` in place of the placeholder; nothing if it is declined. */
function swapped(object) {
  write('in.o', object);
  rmSync(path('out.o'), { force: true });
  const refusal = replaceSectionInFile(['in.o', 'placeholder', 'content', 'out.o'].map(path));
  expect(existsSync(path('out.o'))).toBe(refusal === undefined);
  return refusal ? undefined : read('out.o');
}

describe.each(['x86_64', 'i386', 'powerpc64'])('an object for %s', (processor) => {
  function compiled(binary) {
    const host = [`--target=${processor}-linux-gnu`, '--offload-host-only', '-nogpuinc', '-nogpulib', '-cuid=k'];
    make('clang-19', ...host, '-Xclang', '-fcuda-include-gpubinary', '-Xclang', binary, '-c', 'k.hip');
    return read('k.o');
  }
  const hollow = compiled('placeholder');

  test('becomes what clang writes for the real content', () => {
    const property = fc.property(fc.uint8Array({ minLength: 1, maxLength: 9000, size: 'max' }), (content) => {
      write('content', content);
      expect(swapped(hollow)?.equals(compiled('content'))).toBe(true);
    });
    fc.assert(property, { ...FEW, numRuns: Math.ceil(FEW.numRuns / 3) });
  });

  test('is declined when damaged, or gets the content and stays in proportion', () => {
    const content = Buffer.from('a fat binary, which is longer than the placeholder');
    write('content', content);
    const check = (object) => {
      const result = swapped(object);
      if (!result) return;
      expect(result.includes(content)).toBe(object.includes(read('placeholder')));
      expect(result.length).toBeLessThanOrEqual(2 * object.length + content.length);
    };
    fc.assert(fc.property(mutated(hollow), check), MANY);
    // The file's header, and the last entries of the table of sections.
    const ends = [
      [0, 64],
      [hollow.length - 256, hollow.length],
    ];
    for (const [from, to] of ends) {
      for (const part of withExtremeFields(hollow.subarray(from, to)))
        check(Buffer.concat([hollow.subarray(0, from), part, hollow.subarray(to)]));
    }
  });
});
