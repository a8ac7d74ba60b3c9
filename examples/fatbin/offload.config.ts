import { defineConfig } from 'offload-build';

export default defineConfig({
  archs: ['sm_80', 'sm_90', 'compute_90'],
  targets: {
    kernels: { kind: 'fatbin', sources: ['src/kernels.cu'] },
    // The dep gives this plain C++ program the runtime's headers and libraries.
    loader: { kind: 'executable', sources: ['src/main.cpp'], deps: ['kernels'] },
  },
});
