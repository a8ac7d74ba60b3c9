import { readdirSync, rmSync } from 'node:fs';
import { expect } from 'vitest';
import { launched } from './oracle.ts';

/** `TEST_NVCC` names another toolkit's nvcc. */
export const NVCC = process.env.TEST_NVCC ?? `${process.env.CUDA_PATH ?? '/usr/local/cuda'}/bin/nvcc`;

export const gencode = (...archs) => archs.map((arch) => `-gencode=arch=compute_${arch},code=sm_${arch}`);

/** A kernel in an anonymous namespace, so that the module ID shows in the object. */
export function cudaSource({ factor = '2', top = '', host = '1' } = {}) {
  return `${top}
namespace { __global__ void scale(float *data) { *data *= ${factor}; } }
int run(float *data) { scale<<<1, 1>>>(data); return ${host}; }
`;
}

/** The digests of what a command makes under plain `nvcc --keep`. It leaves no file behind. */
export async function plainNvcc(box, args, outputs, options = {}) {
  const before = readdirSync(box.path(options.cwd ?? '.'));
  const result = await box.exec([NVCC, '--keep', ...args], options);
  const digests = outputs.map((name) => box.exists(name) && box.digest(name));
  for (const name of readdirSync(box.path(options.cwd ?? '.')))
    if (!before.includes(name)) rmSync(box.path(`${options.cwd ?? '.'}/${name}`));
  for (const name of outputs) rmSync(box.path(name), { force: true });
  return { ...result, digests };
}

/** The distinct messages of nvcc's tools. ptxas names a temporary file, which has no one name under nvcc either. */
export function headlines(stderr) {
  const lines = stderr.replace(/^ptxas \S+\.ptx,/gm, 'ptxas FILE,').split('\n');
  return [...new Set(lines.filter((line) => /\b(?:warning|error|fatal)(?: #[\w-]+)? *: /.test(line)))].sort();
}

/** Holds the launcher, cold and then warm, to `nvcc --keep`: the same bytes, status and messages. Gives the cold run. */
export async function sameAsNvcc(box, args, outputs, options = {}) {
  const plain = await plainNvcc(box, args, outputs, options);
  const expected = { status: plain.status, digests: plain.digests, messages: headlines(plain.stderr) };
  const runs = [];
  for (const run of plain.status === 0 ? ['cold', 'warm'] : ['cold']) {
    for (const name of outputs) rmSync(box.path(name), { force: true });
    const result = await launched(box, [NVCC, ...args], options);
    expect(result.passedThrough).toBeUndefined();
    const digests = outputs.map((name) => box.exists(name) && box.digest(name));
    expect({ status: result.status, digests, messages: headlines(result.stderr) }, run).toEqual(expected);
    runs.push(result);
  }
  if (runs[1] && !options.asksAgain) expect(runs[1].processes).toEqual([]);
  return { ...runs[0], plain };
}

/** The steps that ran a process. */
export function started({ jobs }) {
  return jobs.map(({ step, arch }) => (arch ? `${step} ${arch}` : step)).sort();
}
