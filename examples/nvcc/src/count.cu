#include "histogram.h"

// Each block counts in shared memory, and then adds its counts to the whole.
__global__ void countKernel(const unsigned *values, int size, unsigned *counts) {
  __shared__ unsigned own[kBins];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < size; index += gridDim.x * blockDim.x)
    atomicAdd(&own[binOf(values[index])], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

void countBins(const unsigned *values, int size, unsigned *counts) { countKernel<<<128, kBins>>>(values, size, counts); }
