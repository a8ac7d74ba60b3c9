import { defineConfig } from 'offload-build';

export default defineConfig({
  archs: ['gfx90a', 'gfx1030'],
  targets: {
    // `rdc` reaches whatever links the library.
    noise: { kind: 'static', sources: ['noise/*.hip'], public: { includes: ['noise/include'] }, rdc: true },
    field: { kind: 'executable', sources: ['src/main.hip'], deps: ['noise'] },
  },
});
