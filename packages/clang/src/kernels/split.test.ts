import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MANY, mutated, workshop } from '../../../../test/support/fuzz.ts';
import { PRELUDE } from '../../../../test/support/sources.ts';
import { splitKernels } from './index.ts';
import { splitModule } from './split.ts';

const { make, write } = workshop();
write(
  'k.hip',
  `${PRELUDE}
struct Pair { int a, b; };
__device__ Pair pair = {1, 2};
__device__ int pick(int i) { return "@add %0 !1 #0; \\"" [i] + pair.b; }
__global__ void add(int *p) { *p += pick(*p); }
__global__ void scale(int *p) { *p *= pick(3); }
`,
);
const device = ['--offload-arch=gfx90a', '--offload-device-only', '-nogpuinc', '-nogpulib', '-O2', '-g'];
const IR = make('clang-19', ...device, '-S', '-emit-llvm', '-Xclang', '-disable-llvm-passes', 'k.hip', '-o', '-');

test('each part is valid IR, in which a string is as it was', () => {
  const parts = splitModule(IR);
  expect(parts.map(({ kernels }) => kernels)).toEqual([[], ['add'], ['scale']]);
  for (const { ir } of parts) {
    write('part.ll', ir);
    make('opt-19', '-passes=verify', '-disable-output', 'part.ll');
  }
  expect(parts[1].ir).toContain('c"@add %0 !1 #0; \\22\\00"');
});

test.each([
  ['module asm "s_nop 0"', 'it has assembly outside a function'],
  ['!llvm.linker.options = !{}', 'its IR has !llvm.linker.options'],
  ['$group = comdat largest', 'its IR has a line of an unknown kind'],
  ['@own = thread_local addrspace(1) global i32 0', 'the variable own is thread_local'],
  [
    '@member = linkonce_odr addrspace(1) global i32 0, comdat($group)',
    'the variable member has a section or an attribute',
  ],
  ['declare i32 @printf(ptr, ...)', 'it uses buffered printf'],
])('refuses %s', (line, reason) => {
  expect(splitModule(`${IR}${line}\n`)).toContain(reason);
});

test('damaged IR is refused or split, and nothing is thrown', () => {
  fc.assert(
    fc.property(mutated(IR), (bytes) => void splitModule(bytes.toString('latin1'))),
    MANY,
  );
});

test.each([18, 20, 21, 23])('clang %i is not trusted', (version) => {
  const args = ['-cc1', '-triple', 'amdgcn-amd-amdhsa', '-fcuda-is-device', '-x', 'ir', { temp: 'k.bc' }];
  const jobs = [{ step: 'codegen', tool: 'clang', args, outputs: ['k.o'] }];
  const notes = new Set();
  expect(splitKernels(jobs, version, false, notes)).toEqual(jobs);
  expect([...notes]).toEqual([`splitKernels is off: it is tested with clang 19 and 22, not ${version}`]);
});
