#include "squares.h"

__device__ int results[kCount];

__global__ void squares() { results[threadIdx.x] = threadIdx.x * threadIdx.x; }

bool hasGpu() {
  int devices = 0;
  return cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0;
}

bool computeSquares(int *values) {
  squares<<<1, kCount>>>();
  return cudaMemcpyFromSymbol(values, results, sizeof results) == cudaSuccess;
}
