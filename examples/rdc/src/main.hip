#include <noise.h>

#include <cstdio>
#include <vector>

constexpr unsigned kSide = 128;

__global__ void fill(unsigned *field) { field[blockIdx.x * kSide + threadIdx.x] = noiseAt(threadIdx.x, blockIdx.x); }

int main() {
  int devices = 0;
  if (hipGetDeviceCount(&devices) != hipSuccess || devices == 0) {
    std::puts("field: no GPU was found, so nothing was run or checked");
    return 0;
  }

  std::vector<unsigned> field(kSide * kSide);
  const size_t bytes = field.size() * sizeof(unsigned);
  unsigned *onDevice;
  hipError_t status = hipMalloc(&onDevice, bytes);
  if (status == hipSuccess) {
    fill<<<kSide, kSide>>>(onDevice);
    status = hipMemcpy(field.data(), onDevice, bytes, hipMemcpyDeviceToHost);
  }
  if (status != hipSuccess) {
    std::fprintf(stderr, "field: %s\n", hipGetErrorString(status));
    return 1;
  }

  int wrong = 0;
  for (unsigned cell = 0; cell < field.size(); cell++) wrong += field[cell] != noiseAt(cell % kSide, cell / kSide);
  std::printf("field: %s (%d cells differ from the CPU's)\n", wrong == 0 ? "correct" : "WRONG", wrong);
  return wrong == 0 ? 0 : 1;
}
