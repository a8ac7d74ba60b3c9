import { defineConfig } from 'offload-build';

export default defineConfig({
  archs: ['gfx90a', 'gfx1030'],
  profiles: {
    // For the host's code alone: few GPUs have a sanitizer.
    asan: { extends: 'debug', flags: { compile: ['-fsanitize=address,undefined'], hip: ['-fno-gpu-sanitize'] } },
  },
  targets: {
    'histogram-headers': { kind: 'headers', public: { includes: ['include'] }, install: true },
    histogram: {
      kind: 'shared',
      version: '1.2.3',
      sources: ['src/*.{hip,cpp}'],
      deps: ['histogram-headers'],
      libraries: ['zlib'],
      install: true,
    },
    tally: { kind: 'executable', sources: ['tools/tally.c'], deps: ['histogram'], install: true },
    'file-test': {
      kind: 'executable',
      sources: ['test/file.c'],
      deps: ['histogram'],
      libraries: ['zlib'],
      test: true,
    },
    'gpu-test': { kind: 'executable', sources: ['test/gpu.c'], deps: ['histogram'], test: { args: ['1000003'] } },
  },
});
