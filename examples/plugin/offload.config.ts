import { defineConfig } from 'offload-build';
import { embed } from './embed.ts';

export default defineConfig(({ profile }) => ({
  plugins: [embed],
  archs: ['gfx90a', 'gfx1030'],
  targets: {
    kernels: { kind: 'fatbin', sources: ['src/kernels.hip'] },
    code: { kind: 'embed', deps: ['kernels'], symbol: 'kernelCode', public: { includes: [`build/${profile}`] } },
    embedded: { kind: 'executable', sources: ['src/main.cpp'], deps: ['code', 'kernels'] },
  },
}));
