/** The first program of an empty project: one kernel, checked. The runtimes differ only in their prefix. */
export function starterSource(platform: string): string {
  const api = platform === 'cuda' ? 'cuda' : 'hip';
  return `#include <${api === 'cuda' ? 'cuda_runtime.h' : 'hip/hip_runtime.h'}>

#include <cstdio>

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
  int *onDevice, values[8];
  if (${api}Malloc(&onDevice, sizeof values) != ${api}Success) {
    std::puts("no GPU was found, so nothing was run");
    return 0;
  }
  square<<<1, 8>>>(onDevice);
  if (${api}Memcpy(values, onDevice, sizeof values, ${api}MemcpyDeviceToHost) != ${api}Success) {
    std::puts("the kernel did not run: is this GPU's arch in offload.config.ts?");
    return 1;
  }
  for (int value : values) std::printf("%d\\n", value);
}
`;
}
