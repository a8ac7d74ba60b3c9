#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <numeric>

constexpr int kCount = 256;

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "loader: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("loader: no GPU was found, so nothing was run or checked");
    return 0;
  }

  const auto path = std::filesystem::read_symlink("/proc/self/exe").replace_filename("kernels.fatbin");
  cudaLibrary_t library;
  cudaKernel_t square;
  check(cudaLibraryLoadFromFile(&library, path.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cudaLibraryGetKernel(&square, library, "square"));

  int values[kCount], *onDevice;
  std::iota(values, values + kCount, 0);
  void *arguments[] = {&onDevice};
  check(cudaMalloc(&onDevice, sizeof values));
  check(cudaMemcpy(onDevice, values, sizeof values, cudaMemcpyHostToDevice));
  check(cudaLaunchKernel(static_cast<const void *>(square), 1, kCount, arguments, 0, nullptr));
  check(cudaMemcpy(values, onDevice, sizeof values, cudaMemcpyDeviceToHost));

  int wrong = 0;
  for (int index = 0; index < kCount; index++) wrong += values[index] != index * index;
  std::printf("loader: %s (%d of %d values differ from the CPU's)\n", wrong == 0 ? "correct" : "WRONG", wrong, kCount);
  return wrong == 0 ? 0 : 1;
}
