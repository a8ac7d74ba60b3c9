#include <hip/hip_runtime.h>

#include "heat.h"

// The plate wraps around at its edges, so no heat is lost.
__global__ void diffuseKernel(const float *from, float *to) {
  int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= kCells) return;
  int x = cell % kSize, y = cell / kSize;
  auto at = [from](int x, int y) { return from[(y + kSize) % kSize * kSize + (x + kSize) % kSize]; };
  to[cell] = at(x, y) + kRate * (at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1) - 4 * at(x, y));
}

void diffuse(const float *from, float *to) { diffuseKernel<<<(kCells + 255) / 256, 256>>>(from, to); }
