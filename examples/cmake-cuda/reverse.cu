#include <cstdio>

constexpr int kCount = 256;

__global__ void reverse(int *values) {
  __shared__ int staged[kCount];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[kCount - 1 - threadIdx.x];
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("reverse: no GPU was found, so nothing was run or checked");
    return 0;
  }

  int *values;
  if (cudaMallocManaged(&values, kCount * sizeof(int)) != cudaSuccess) return 1;
  for (int index = 0; index < kCount; index++) values[index] = index;
  reverse<<<1, kCount>>>(values);

  int wrong = cudaDeviceSynchronize() == cudaSuccess ? 0 : kCount;
  for (int index = 0; index < kCount && wrong < kCount; index++) wrong += values[index] != kCount - 1 - index;
  std::printf("reverse: %s (%d of %d values differ from the CPU's)\n", wrong == 0 ? "correct" : "WRONG", wrong, kCount);
  return wrong == 0 ? 0 : 1;
}
