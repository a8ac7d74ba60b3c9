import { describe, expect } from 'vitest';
import { cudaTest, kernel, PRELUDE, sandbox, TINY } from './support/index.ts';
import { launched, sameAsClang } from './support/oracle.ts';

const CLANG = ['clang++-22', ...TINY, '-Wno-unknown-cuda-version', '-cuid=fixed'];
const TWO = ['--offload-arch=sm_80', '--offload-arch=sm_90'];
const OLD = '--no-offload-new-driver';
const NEW = '--offload-new-driver';
const project = () => sandbox({ 'gpu.h': PRELUDE, 'k.cu': `${kernel('k')}int main() {}\n` });
const device = (...archs) => archs.flatMap((arch) => [`assemble ${arch}`, `compile ${arch}`]);

describe.each([
  ['this host', OLD, []],
  ['this host', NEW, []],
  ['a cross host', OLD, ['-target', 'powerpc64le-ibm-linux-gnu']],
  ['a cross host', NEW, ['-target', 'powerpc64le-ibm-linux-gnu']],
])('CUDA bindings for %s, with %s', (_, driver, target) => {
  const run = (...args) => sameAsClang(project(), [...CLANG, driver, ...target, ...args, 'k.cu']);

  cudaTest('each arch has its own cc1 and ptxas, and no intermediate is left', async () => {
    for (const archs of [['sm_80'], ['sm_80', 'sm_90']]) {
      const { steps, made } = await run('-c', ...archs.map((arch) => `--offload-arch=${arch}`));
      expect(steps).toEqual([...device(...archs), 'bundle', 'compile', 'embed'].sort());
      expect(made).toEqual(['k.o']);
    }
  });

  cudaTest("-S gives assembly files under clang's names", async () => {
    const { made } = await run('-S', ...TWO);
    const forDevices = ['k-cuda-nvptx64-nvidia-cuda-sm_80.s', 'k-cuda-nvptx64-nvidia-cuda-sm_90.s'];
    expect(made).toEqual([...(driver === OLD ? forDevices : []), 'k.s']);
  });

  cudaTest('--cuda-host-only has no device job', async () => {
    for (const mode of ['-c', '-S']) expect((await run(mode, '--cuda-host-only', ...TWO)).steps).toEqual(['compile']);
  });

  cudaTest('--cuda-device-only has no host job, and a file for each arch', async () => {
    const cubins = await run('-c', '--cuda-device-only', ...TWO);
    expect(cubins.steps).toEqual(device('sm_80', 'sm_90').sort());
    expect(cubins.made).toEqual([
      expect.stringMatching(/sm_80\.(?:o|cubin)$/),
      expect.stringMatching(/sm_90\.(?:o|cubin)$/),
    ]);
    const ptx = await run('-S', '--cuda-device-only', ...TWO);
    expect(ptx.steps).toEqual(['compile sm_80', 'compile sm_90']);
    expect(ptx.made).toHaveLength(2);
  });
});

describe.each([OLD, NEW])('LTO with CUDA and %s', (driver) => {
  const RUNTIME = [`-L${process.env.CUDA_PATH ?? '/usr/local/cuda'}/lib64`, '-lcudart_static'];
  const compile = [...CLANG, driver, '--offload-arch=sm_80', '-O2', 'k.cu'];
  const link = (box, ...flags) => sameAsClang(box, [...compile, ...flags, ...RUNTIME, '-o', 'app']);
  const linkerArguments = ({ jobs }) => jobs.findLast((job) => job.step === 'link').command.join(' ');

  for (const lto of ['-flto', '-flto=thin']) {
    cudaTest(`${lto} makes a bitcode object, and a program that holds its kernels`, async () => {
      const box = project();
      await sameAsClang(box, [...compile, lto, '-c']);
      expect(box.read('k.o').slice(0, 2)).toBe('BC');
      await link(box, lto, '-fuse-ld=lld');
      expect(box.archsIn('app')).toEqual(['sm_80']);
    });
  }

  cudaTest('bfd and gold load LLVMgold.so; lld and a later -fno-lto do not', async () => {
    for (const linker of ['bfd', 'gold'])
      expect(linkerArguments(await link(project(), '-flto', `-fuse-ld=${linker}`))).toContain('LLVMgold.so');
    expect(linkerArguments(await link(project(), '-flto', '-fuse-ld=lld'))).not.toContain('LLVMgold.so');
    expect(linkerArguments(await link(project(), '-flto', '-fuse-ld=gold', '-fno-lto'))).not.toContain('LLVMgold.so');
  });

  cudaTest('the debugger tuning reaches the link for -glldb, and not for -g', async () => {
    expect(linkerArguments(await link(project(), '-flto', '-fuse-ld=lld', '-glldb'))).toContain('-debugger-tune=lldb');
    expect(linkerArguments(await link(project(), '-flto', '-fuse-ld=lld', '-g'))).not.toContain('-debugger-tune');
  });

  cudaTest("-emit-llvm when linking is clang's error", async () => {
    const { stderr } = await sameAsClang(project(), [...compile, '-emit-llvm'], { passesThrough: true });
    expect(stderr).toContain('-emit-llvm cannot be used when linking');
  });
});

cudaTest("the linker's plugin is part of a link's key", async () => {
  const box = sandbox({ 'main.c': 'int main() {}' });
  await box.output(['clang-22', '-flto', '-c', 'main.c']);
  await box.output(['cp', '-L', await box.output(['sh', '-c', 'echo "$(llvm-config-22 --libdir)/LLVMgold.so"']), '.']);
  const link = ['clang-22', '-fuse-ld=bfd', '-Wl,-plugin,./LLVMgold.so', 'main.o'];
  expect((await launched(box, link)).steps).toEqual(['link']);
  expect((await launched(box, link)).steps).toEqual([]);
  await box.output(['sh', '-c', 'echo >> LLVMgold.so']);
  expect((await launched(box, link)).steps).toEqual(['link']);
});

cudaTest('a device link is a job for each arch, and gives the same program', async () => {
  const box = sandbox({
    'gpu.h': PRELUDE,
    'a b.cu': `${kernel('a', '2', '__device__ float f(float);\n__global__ void g(float *x) { *x = f(*x); }')}int main() {}`,
    'f.cu': '#include "gpu.h"\n__device__ float f(float x) { return x + 1; }',
  });
  const rdc = [...CLANG.slice(0, -1), '-fgpu-rdc', ...TWO];
  await sameAsClang(box, [...rdc, '-cuid=a', '-c', 'a b.cu']);
  await sameAsClang(box, [...rdc, '-cuid=f', '-c', 'f.cu']);
  await box.output(['llvm-ar-22', 'qc', 'libf.a', 'f.o']);
  const toolkit = process.env.CUDA_PATH ?? '/usr/local/cuda';
  const { steps } = await sameAsClang(box, [
    'clang++-22',
    '--offload-link',
    'a b.o',
    '-L.',
    '-lf',
    `-L${toolkit}/lib64`,
    `-L${toolkit}/targets/x86_64-linux/lib`,
    '-lcudart_static',
  ]);
  expect(steps).toEqual(['bundle', 'device link sm_80', 'device link sm_90', 'link']);
});
