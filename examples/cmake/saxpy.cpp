#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int kCount = 256;

__global__ void saxpy(float a, const float *x, float *y) { y[threadIdx.x] += a * x[threadIdx.x]; }

int main() {
  int devices = 0;
  if (hipGetDeviceCount(&devices) != hipSuccess || devices == 0) {
    std::puts("saxpy: no GPU was found, so nothing was run or checked");
    return 0;
  }

  float *x, *y;
  if (hipHostMalloc(&x, 2 * kCount * sizeof(float)) != hipSuccess) return 1;
  y = x + kCount;
  for (int index = 0; index < kCount; index++) x[index] = index, y[index] = 1;
  saxpy<<<1, kCount>>>(2, x, y);

  int wrong = hipDeviceSynchronize() == hipSuccess ? 0 : kCount;
  for (int index = 0; index < kCount && wrong < kCount; index++) wrong += y[index] != 2 * index + 1;
  std::printf("saxpy: %s (%d of %d values differ from the CPU's)\n", wrong == 0 ? "correct" : "WRONG", wrong, kCount);
  return wrong == 0 ? 0 : 1;
}
