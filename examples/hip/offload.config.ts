import { defineConfig } from 'offload-build';

export default defineConfig({
  archs: ['gfx906', 'gfx90a', 'gfx1030'],
  targets: {
    heat: {
      kind: 'executable',
      sources: ['src/*.hip', 'src/*.cpp'],
      includes: ['include'],
      defines: { PLATE_SIZE: 256 },
    },
  },
});
