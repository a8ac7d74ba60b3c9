import { inject, onTestFinished, test } from 'vitest';
import { HAS_CUDA, Sandbox } from './sandbox.ts';
import { kernel, main, PRELUDE, tinyConfig } from './sources.ts';

export * from './sandbox.ts';
export * from './sources.ts';

/** A folder that is removed when the test ends. */
export function sandbox(files = {}, options = {}) {
  const box = new Sandbox(files, { seed: inject('seed'), ...options });
  onTestFinished(() => box.remove());
  return box;
}

/** A program with one tiny HIP source, which prints 2. `files` add to that or replace it. */
export function tinyProject(files = {}, config = {}, options = {}) {
  const all = {
    'include/gpu.h': PRELUDE,
    'src/a.hip': kernel('a'),
    'src/main.cpp': main('a'),
    'offload.config.json': tinyConfig(config),
    ...files,
  };
  return sandbox(Object.fromEntries(Object.entries(all).filter(([, content]) => content !== null)), options);
}

export function cudaTest(name, run) {
  test(name, (context) => {
    const reason = 'there is no CUDA toolkit in /usr/local/cuda or CUDA_PATH';
    if (!HAS_CUDA && process.env.CI === 'true') throw new Error(`${reason}, and CI skips nothing`);
    context.skip(!HAS_CUDA, reason);
    return run(context);
  });
}

export const HIP = {
  name: 'HIP',
  test,
  extension: 'hip',
  archs: ['gfx906', 'gfx90a'],
  extra: 'gfx1030',
  clang: 'clang++-19',
};
export const CUDA = {
  name: 'CUDA',
  test: cudaTest,
  extension: 'cu',
  archs: ['sm_80', 'sm_90'],
  extra: 'sm_86',
  clang: 'clang++-22',
};
export const PLATFORMS = [HIP, CUDA];

/** Like `tinyProject`, for either platform. */
export function platformProject({ extension, archs }, files = {}, config = {}) {
  return tinyProject({ 'src/a.hip': null, [`src/a.${extension}`]: kernel('a'), ...files }, { archs, ...config });
}
