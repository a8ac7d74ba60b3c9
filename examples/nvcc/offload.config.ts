import { defineConfig } from 'offload-build';

export default defineConfig({
  compilers: { cuda: 'nvcc' },
  // compute_90 is PTX, which the driver compiles for any newer GPU.
  archs: ['sm_80', 'sm_89', 'compute_90'],
  flags: { cuda: ['-use_fast_math'] },
  targets: {
    // The kernel calls a device function of another source.
    histogram: { kind: 'executable', sources: ['src/*.{cu,cpp}'], rdc: true },
  },
});
