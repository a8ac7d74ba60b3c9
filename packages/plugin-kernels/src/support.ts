// The files that every target of kernels gets, by their names in its folder for objects.
import addon from './native/addon.cpp?raw';
import backend from './native/backend.h?raw';
import cpuSource from './native/cpu.cpp?raw';
import cpu from './native/cpu.h?raw';
import cpuAtomics from './native/cpu-atomics.h?raw';
import cpuFibers from './native/cpu-fibers.cpp?raw';
import cpuMath from './native/cpu-math.h?raw';
import cpuRuntime from './native/cpu-runtime.h?raw';
import cpuVectors from './native/cpu-vectors.h?raw';
import cpuWarps from './native/cpu-warps.h?raw';
import cudaOnHip from './native/cuda-on-hip.h?raw';
import gpuSource from './native/gpu.cpp?raw';
import gpu from './native/gpu.h?raw';
import hipElsewhere from './native/hip-elsewhere.h?raw';

export { default as RUNTIME } from './native/runtime.js?raw';

/** What these declare for kernels is there already. */
const IMPLIED = [
  'cuda_runtime.h',
  'cuda_runtime_api.h',
  'cuda.h',
  'device_launch_parameters.h',
  'vector_types.h',
  'vector_functions.h',
  'device_functions.h',
];
/** Some systems have these on the default path, where a C++ compiler would take their host half. */
const LACKING = [
  ...[
    'cuda_fp16.h',
    'cuda_bf16.h',
    'cuda_fp8.h',
    'mma.h',
    'cuComplex.h',
    'cooperative_groups.h',
    'curand_kernel.h',
    'cub/cub.cuh',
  ],
  ...['hip/hip_fp16.h', 'hip/hip_bf16.h', 'hip/hip_bfloat16.h', 'hip/hip_cooperative_groups.h', 'rocprim/rocprim.hpp'],
];

const CONSTANTS = {
  INF: '__builtin_inf()',
  NAN: '__builtin_nan("")',
  PI: Math.PI,
  SQRT_TWO: Math.SQRT2,
  LN2: Math.LN2,
  L2E: Math.LOG2E,
};
const MATH_CONSTANTS = Object.entries(CONSTANTS).map(
  ([name, value]) => `#define CUDART_${name} ${value}\n#define CUDART_${name}_F float(${value})\n`,
);

export const SUPPORT: Record<string, string> = {
  'addon.cpp': addon,
  'backend.h': backend,
  'cpu.cpp': cpuSource,
  'cpu.h': cpu,
  'cpu-atomics.h': cpuAtomics,
  'cpu-fibers.cpp': cpuFibers,
  'cpu-math.h': cpuMath,
  'cpu-runtime.h': cpuRuntime,
  'cpu-vectors.h': cpuVectors,
  'cpu-warps.h': cpuWarps,
  'cuda-on-hip.h': cudaOnHip,
  'gpu.cpp': gpuSource,
  'gpu.h': gpu,
  // Each back end has its folder on the include path.
  'cpu/hip/hip_runtime.h': hipElsewhere,
  'cuda/hip/hip_runtime.h': hipElsewhere,
  ...Object.fromEntries([
    ...IMPLIED.flatMap((name) => [`cpu/${name}`, `hip/${name}`].map((path) => [path, ''])),
    ...['cpu', 'hip'].map((backend) => [`${backend}/math_constants.h`, MATH_CONSTANTS.join('')]),
    ...LACKING.map((name) => [`cpu/${name}`, `#error "the CPU back end lacks <${name}>"\n`]),
  ]),
};
