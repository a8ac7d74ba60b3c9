import { defineConfig } from 'vitest/config';

const SUITES = {
  // Run in a package's folder, by turbo.
  unit: { root: process.cwd(), include: ['src/**/*.test.ts'] },
  soak: { include: ['test/soak.ts'], globalSetup: 'test/support/seed-cache.ts' },
  test: { include: ['test/**/*.test.ts'], globalSetup: 'test/support/seed-cache.ts' },
};

export default defineConfig(({ mode }) => ({
  test: {
    ...SUITES[mode],
    // The tests wait on compilers, so every core gets a worker, and a busy machine gets time.
    maxWorkers: '100%',
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
}));
