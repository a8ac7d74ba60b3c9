#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "heat.h"

constexpr int kSteps = 100;
constexpr float kHeat = 1000;

static void check(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "heat: %s\n", hipGetErrorString(status));
  std::exit(1);
}

int main() {
  int devices = 0;
  if (hipGetDeviceCount(&devices) != hipSuccess || devices == 0) {
    std::puts("heat: no GPU was found, so nothing was run or checked");
    return 0;
  }

  std::vector<float> expected(kCells), actual(kCells);
  expected[kCells / 2 + kSize / 2] = kHeat;
  const size_t bytes = kCells * sizeof(float);
  float *from, *to, total;
  check(hipMalloc(&from, bytes));
  check(hipMalloc(&to, bytes));
  check(hipMemcpy(from, expected.data(), bytes, hipMemcpyHostToDevice));

  for (int step = 0; step < kSteps; step++) {
    diffuse(from, to);
    std::swap(from, to);
    expected = diffuseOnHost(expected);
  }
  addUp(from, to);
  check(hipGetLastError());
  check(hipMemcpy(actual.data(), from, bytes, hipMemcpyDeviceToHost));
  check(hipMemcpy(&total, to, sizeof total, hipMemcpyDeviceToHost));

  int wrong = 0;
  for (int cell = 0; cell < kCells; cell++) wrong += !(std::abs(actual[cell] - expected[cell]) < 1e-3f);
  const bool ok = wrong == 0 && std::abs(total - kHeat) < 0.1f;
  std::printf("heat: %s (%d cells differ from the CPU's; total heat %.2f of %.0f)\n", ok ? "correct" : "WRONG", wrong, total, kHeat);
  return ok ? 0 : 1;
}
