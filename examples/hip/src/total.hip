#include <hip/hip_runtime.h>

#include "heat.h"

constexpr int kThreads = 256;

__global__ void totalKernel(const float *plate, float *total) {
  __shared__ float sums[kThreads];
  float sum = 0;
  for (int cell = threadIdx.x; cell < kCells; cell += kThreads) sum += plate[cell];
  sums[threadIdx.x] = sum;
  for (int stride = kThreads / 2; stride > 0; stride /= 2) {
    __syncthreads();
    if (threadIdx.x < stride) sums[threadIdx.x] += sums[threadIdx.x + stride];
  }
  if (threadIdx.x == 0) *total = sums[0];
}

void addUp(const float *plate, float *total) { totalKernel<<<1, kThreads>>>(plate, total); }
