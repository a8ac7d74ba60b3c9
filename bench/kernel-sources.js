// The generated HIP projects for `splitKernels`. Each is a map from a path to its text.

/** @typedef {Record<string, string>} Files */
/**
 * Each number goes into the source, so another one is an edit. Neither moves a line.
 * @typedef {object} Revisions
 * @property {number} [kernel] Changes one kernel.
 * @property {number} [template] Changes what all kernels are made from.
 */

const MAIN = { 'src/main.cpp': 'int main() {}\n' };
const KERNELS = 36;
const EDITED = 17;

/**
 * A small kernel beside a rocPRIM sort. `template` changes the key that both are instantiated for, so it has four
 * distinct values.
 * @param {Revisions} revisions
 * @returns {Files}
 */
export function kernelBesideSort({ kernel = 0, template = 0 } = {}) {
  const text = `#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>

using Key = ${['unsigned', 'int', 'unsigned long', 'long'][template % 4]};

__global__ void scramble(Key *keys, int size) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) keys[i] = keys[i] * ${1001 + kernel} + i;
}

hipError_t sort(void *scratch, size_t bytes, Key *in, Key *out, int size) {
  scramble<<<(size + 255) / 256, 256>>>(in, size);
  return rocprim::radix_sort_keys(scratch, bytes, in, out, size);
}
`;
  return { ...MAIN, 'src/sort.hip': text };
}

/**
 * 36 kernels that share a tiled filter, a reduction and the maths library.
 * @param {Revisions} revisions
 * @returns {Files}
 */
export function manyKernels({ kernel = 0, template = 0 } = {}) {
  const indices = Array.from({ length: KERNELS }, (_, index) => index);
  const kernels = indices.map(
    (index) => `__global__ void filter${index}(const float *in, float *out, int size) {
  float value = convolve<${4 + (index % 6) * 2}>(in, size, ${index + 1}.5f);
  float total = blockSum(activate(value) * ${index === EDITED ? 100 + kernel : index + 2}.0f);
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}
`,
  );
  const text = `#include <hip/hip_runtime.h>

constexpr int BLOCK = 256;

__device__ float activate(float x) { return tanhf(x) + log1pf(expf(-fabsf(x))); }

__device__ float blockSum(float value) {
  __shared__ float sums[BLOCK];
  sums[threadIdx.x] = value;
  for (int step = BLOCK / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];
  }
  return sums[0];
}

template <int RADIUS> __device__ float convolve(const float *in, int size, float width) {
  __shared__ float tile[BLOCK + 2 * RADIUS];
  for (int i = threadIdx.x; i < BLOCK + 2 * RADIUS; i += BLOCK)
    tile[i] = in[min(max(int(blockIdx.x) * BLOCK + i - RADIUS, 0), size - 1)];
  __syncthreads();
  float centre = tile[threadIdx.x + RADIUS], sum = 0, weights = ${1 + template}e-6f;
#pragma unroll
  for (int i = -RADIUS; i <= RADIUS; i++) {
    float value = tile[threadIdx.x + RADIUS + i];
    float weight = expf(-(i * i + (value - centre) * (value - centre)) / width);
    sum += weight * value;
    weights += weight;
  }
  return sum / weights;
}

${kernels.join('\n')}
void filterAll(const float *in, float *out, int size) {
${indices.map((index) => `  filter${index}<<<(size + BLOCK - 1) / BLOCK, BLOCK>>>(in, out, size);\n`).join('')}}
`;
  return { ...MAIN, 'src/filters.hip': text };
}
