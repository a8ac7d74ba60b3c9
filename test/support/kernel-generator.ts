// HIP sources with many kernels that share functions and variables. Each compiles without the SDK's headers.
import fc from 'fast-check';

export const DEVICE_PRELUDE = `#include "gpu.h"
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __noinline__ __attribute__((noinline))
#define LANE __builtin_amdgcn_workitem_id_x()
extern "C" __device__ int printf(const char *, ...);
`;

const SHARED = `__device__ int counter;
__device__ float scales[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__constant__ float weights[4] = {0.5f, 1.5f, 2.5f, 3.5f};
static __device__ int tally;
static __device__ const int primes[6] = {2, 3, 5, 7, 11, 13};
template <int N> __device__ int instances;
extern __shared__ float dynamic[];
struct Pair { float first; int second; };
__device__ float small(float x) { return x * x + 1; }
__device__ float large(const float *p, float x) {
#pragma unroll
  for (int i = 0; i < 128; i++) x = x / (p[i] + i) + small(p[i + 1]);
  return x;
}
__attribute__((always_inline)) __device__ inline float wrapped(const float *p, float x) { return large(p + 1, x); }
__device__ __noinline__ float apart(Pair pair, int step) { return pair.first * step + primes[pair.second]; }
template <int N> __device__ float tiled(float x) {
  __shared__ float tile[N];
  tile[LANE % N] = x;
  __builtin_amdgcn_s_barrier();
  return tile[(LANE + 1) % N];
}
__device__ __noinline__ float staged(float x) { return tiled<16>(x); }
__device__ int ticket() { static int next; return next++; }
`;

/** Each changes `x`, given a small number. */
const STATEMENTS = {
  small: (n) => `x = small(x + ${n});`,
  large: (n) => `x = large(p, x + ${n});`,
  wrapped: (n) => `x = wrapped(p, x * ${n});`,
  noinline: (n) => `x = apart({x, int(p[${n}])}, 3);`,
  counter: (n) => `counter += x > ${n};`,
  scales: (n) => `x *= scales[int(p[${n}])];`,
  weights: (n) => `x += weights[${n % 4}];`,
  tally: (n) => `x += tally += ${n};`,
  primes: (n) => `x += primes[int(p[${n}])] + primes[${n % 6}];`,
  instances: (n) => `x += instances<${n % 2}>++;`,
  tiled: (n) => `x = tiled<${32 << (n % 2)}>(x);`,
  staged: (n) => `x = staged(x + ${n});`,
  dynamic: (n) => `dynamic[LANE] = x; __builtin_amdgcn_s_barrier(); x = dynamic[${n}];`,
  ticket: (n) => `x += ticket() * ${n};`,
  assembly: (n) => `asm volatile("s_nop ${n}");`,
  printf: (n) => `printf("value ${n % 3}: %f\\n", x);`,
};

/** Sources of `count` kernels each. They are the same for one seed. */
export function generateKernels({ seed, sources, count, without = [] }) {
  const kinds = Object.keys(STATEMENTS).filter((kind) => !without.includes(kind));
  const statement = fc.tuple(fc.constantFrom(...kinds), fc.integer({ min: 1, max: 7 }));
  const kernel = fc.record({
    form: fc.constantFrom('plain', 'plain', 'static', 'template', 'library'),
    statements: fc.array(statement, { minLength: 1, maxLength: 3 }),
  });
  const kernels = fc.array(kernel, { minLength: count, maxLength: count });
  return fc.sample(fc.noBias(kernels), { seed, numRuns: sources }).map(spell);
}

function spell(kernels) {
  const definitions = kernels.map(({ form, statements }, index) => {
    const body = statements.map(([kind, n]) => STATEMENTS[kind](n)).join(' ');
    const kernel = `__global__ void k${index}(float *p) { float x = p[LANE]; ${body} p[LANE] = x; }`;
    const launch = (name) => `void launch${index}(float *p) { ${name}<<<1, 1>>>(p); }`;
    if (form === 'template') return `template <class T> ${kernel}\n${launch(`k${index}<int>`)}`;
    if (form === 'library') return `namespace library { ${kernel} }`;
    return form === 'static' ? `static ${kernel}\n${launch(`k${index}`)}` : kernel;
  });
  return `${DEVICE_PRELUDE}${SHARED}${definitions.join('\n')}\n`;
}
