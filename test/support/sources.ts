/** Enough of the runtimes' declarations to define and launch a kernel without the SDK's headers. */
export const PRELUDE = `#pragma once
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
struct dim3 { unsigned x, y, z; dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {} };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" int cudaConfigureCall(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" int printf(const char *, ...);
`;

export const TINY = ['-nogpuinc', '-nogpulib'];

/** A source with a kernel that multiplies by `factor`, and a host function that gives it. */
export function kernel(name, factor = '2', top = '') {
  return `#include "gpu.h"
${top}
__global__ void ${name}Kernel(float *data) { *data *= ${factor}; }
void ${name}Launch(float *data) { ${name}Kernel<<<1, 1>>>(data); }
int ${name}() { return ${factor}; }
`;
}

/** A program that prints what the named functions give. */
export function main(...names) {
  return `extern "C" int printf(const char *, ...);
${names.map((name) => `int ${name}();`).join('\n')}
int main() { printf("${names.map(() => '%d').join(' ')}\\n"${names.map((name) => `, ${name}()`).join('')}); }
`;
}

export const COMPILERS = { hip: 'clang++-19', cuda: 'clang++-22' };

/** The config of one program from all of `src`, built without the SDK's headers. */
export function tinyConfig({ app = {}, ...config } = {}) {
  return {
    archs: ['gfx906', 'gfx90a'],
    compilers: COMPILERS,
    flags: { hip: TINY, cuda: TINY },
    includes: ['include'],
    targets: { app: { kind: 'executable', sources: ['src/*'], ...app } },
    ...config,
  };
}
