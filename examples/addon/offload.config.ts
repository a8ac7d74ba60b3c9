import { defineConfig } from 'offload-build';

export default defineConfig({
  archs: ['sm_80', 'sm_90', 'compute_90'],
  targets: {
    softplus: { kind: 'addon', sources: ['src/softplus.cu'] },
  },
});
