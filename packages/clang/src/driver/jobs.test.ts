import { expect, test } from 'vitest';
import { splitHost } from '../rewrites/host-split.ts';
import { stageDevice } from '../rewrites/staged-device.ts';
import { jobsFrom } from './jobs.ts';
import { marked } from './listing.ts';

const NO_FILES = { peek: () => 'absent', isFile: () => false };
const line = (text) => text.split(' ').map((word) => word.replace(/<(.*)>/, (_, temp) => marked(temp)));
const jobsOf = (...lines) => jobsFrom({ commands: lines.map(line) }, {}, NO_FILES).jobs;

// As LLVM 24's driver tests spell them: the triple holds the processor, and there is no -target-cpu.
test.each([
  ['amdgpu9.00-amd-amdhsa', 'gfx900'],
  ['amdgpu10.30-amd-amdhsa', 'gfx1030'],
  ['amdgpu9.0a-amd-amdhsa -mxnack -mno-sramecc', 'gfx90a:sramecc-:xnack+'],
  ['amdgpu9-amd-amdhsa', 'gfx9-generic'],
  ['amdgpu10.3-amd-amdhsa', 'gfx10-3-generic'],
])("LLVM 24's jobs for %s are those of %s, and are rewritten", (target, arch) => {
  const [device, link, bundle, host] = jobsOf(
    `clang -cc1 -triple ${target} -aux-triple x86_64-unknown-linux-gnu -emit-obj -fcuda-is-device -O3 -o <k.o> -x hip k.hip`,
    'lld -flavor gnu -m elf64_amdgpu --no-undefined -shared -o <k.out> <k.o>',
    `clang-offload-bundler -type=o -targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--${arch} -input=/dev/null -input=<k.out> -output=<k.hipfb>`,
    'clang -cc1 -triple x86_64-unknown-linux-gnu -aux-triple amdgpu-amd-amdhsa -emit-obj -foffload-include-binary <k.hipfb> -o host.o -x hip k.hip',
  );
  expect([device, link, bundle, host].map((job) => job.arch)).toEqual([arch, arch, undefined, undefined]);
  expect([...stageDevice(device, [device, link, bundle, host]), ...splitHost(host)].map((job) => job.step)).toEqual([
    'parse',
    'codegen',
    'compile',
    'embed',
  ]);
});
