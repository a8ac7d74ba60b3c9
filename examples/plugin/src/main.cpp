#include <hip/hip_runtime_api.h>

#include <cstdio>

#include "code.h"

constexpr int kCount = 64;

int main() {
  int devices = 0;
  if (hipGetDeviceCount(&devices) != hipSuccess || devices == 0) {
    std::printf("embedded: holds %zu bytes of device code, but no GPU was found, so nothing was run or checked\n", sizeof kernelCode);
    return 0;
  }

  hipModule_t module;
  hipFunction_t triple;
  int values[kCount], *onDevice;
  void *arguments[] = {&onDevice};
  hipError_t status = hipModuleLoadData(&module, kernelCode);
  if (status == hipSuccess) status = hipModuleGetFunction(&triple, module, "triple");
  if (status == hipSuccess) status = hipMalloc(&onDevice, sizeof values);
  if (status == hipSuccess) status = hipModuleLaunchKernel(triple, 1, 1, 1, kCount, 1, 1, 0, nullptr, arguments, nullptr);
  if (status == hipSuccess) status = hipMemcpy(values, onDevice, sizeof values, hipMemcpyDeviceToHost);
  if (status != hipSuccess) {
    std::fprintf(stderr, "embedded: %s\n", hipGetErrorString(status));
    return 1;
  }

  int wrong = 0;
  for (int index = 0; index < kCount; index++) wrong += values[index] != 3 * index;
  std::printf("embedded: %s (%d of %d values differ from the CPU's)\n", wrong == 0 ? "correct" : "WRONG", wrong, kCount);
  return wrong == 0 ? 0 : 1;
}
