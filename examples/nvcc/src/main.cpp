#include <cstdio>
#include <cstdlib>
#include <vector>

#include "histogram.h"

constexpr int kValues = 1 << 20;

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "histogram: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

static unsigned *toDevice(const std::vector<unsigned> &numbers) {
  unsigned *copy;
  check(cudaMalloc(&copy, numbers.size() * sizeof(unsigned)));
  check(cudaMemcpy(copy, numbers.data(), numbers.size() * sizeof(unsigned), cudaMemcpyHostToDevice));
  return copy;
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("histogram: no GPU was found, so nothing was run or checked");
    return 0;
  }

  std::vector<unsigned> values(kValues), expected(kBins), actual(kBins);
  unsigned state = 1;
  for (unsigned &value : values) expected[binOf(value = state = state * 1664525 + 1013904223)]++;

  unsigned *counts = toDevice(actual);
  countBins(toDevice(values), kValues, counts);
  check(cudaGetLastError());
  check(cudaMemcpy(actual.data(), counts, kBins * sizeof(unsigned), cudaMemcpyDeviceToHost));

  int wrong = 0;
  for (int bin = 0; bin < kBins; bin++) wrong += actual[bin] != expected[bin];
  std::printf("histogram: %s (%d of %d bins differ from the CPU's)\n", wrong == 0 ? "correct" : "WRONG", wrong, kBins);
  return wrong == 0 ? 0 : 1;
}
