import { defineConfig } from 'offload-build';

export default defineConfig({
  // compute_90 adds PTX, which the driver compiles for any newer GPU.
  archs: ['sm_80', 'sm_90', 'compute_90'],
  targets: {
    nbody: {
      kind: 'executable',
      sources: ['src/*.{cu,cpp}'],
      includes: ['include'],
    },
  },
});
