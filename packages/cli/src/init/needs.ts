import { isDeviceLanguage } from './draft.ts';
import type { Reach } from './tree.ts';

/** What takes a compiler, or a way to build, of its own. */
const FRAMEWORKS: [header: RegExp, name: string][] = [
  [/^(?:CL|sycl)\/sycl\.hpp$|^oneapi\/dpl\//, 'SYCL'],
  [/^Kokkos_/, 'Kokkos'],
  [/^RAJA\//, 'RAJA'],
  [/^(?:CL|OpenCL)\//, 'OpenCL'],
  [/^openacc\.h$/, 'OpenACC'],
  [/^alpaka\//, 'alpaka'],
  [/^(?:gtest|gmock)\//, 'GoogleTest'],
  [/^catch2\//, 'Catch2'],
  [/^Python\.h$|^(?:pybind11|nanobind|torch)\//, 'Python'],
  [/^mex\.h$/, 'MATLAB'],
];
const LIBRARIES: [header: RegExp, library: string][] = [
  [/^cublasLt\.h$/, 'cuda:cublasLt'],
  [/^(cublas|cufft|cusparse|cusolver|curand|nvrtc|cudnn|nccl)(?:_v2|Dn|Sp|Xt)?\.h$/, 'cuda:$1'],
  [/^(?:\w+\/)?((?:roc|hip)(?:blas|fft|sparse|solver|rand)|rccl)\.h$/, 'hip:$1'],
  [/^cuda(?:_runtime(?:_api)?)?\.h$/, 'cuda'],
  [/^hip\/hip_runtime(?:_api)?\.h$/, 'hip'],
  [/^(zlib|mpi|hdf5|fftw3|sqlite3)\.h$/, '$1'],
  [/^png\.h$/, 'libpng'],
];

export function frameworkOf({ external, certain }: Reach): string | undefined {
  if (certain.some(({ certainCode }) => /#\s*pragma\s+omp\s+target\b/.test(certainCode))) return 'OpenMP offloading';
  if (certain.some(({ certainCode }) => /#\s*pragma\s+acc\b/.test(certainCode))) return 'OpenACC';
  return FRAMEWORKS.find(([header]) => external.some((name) => header.test(name)))?.[1];
}

/** What some sources need from outside, by the headers that they include. */
export function needsOf(sources: readonly { language: string; reach: Reach }[]): {
  libraries: string[];
  compile: string[];
  link: string[];
} {
  const headers = new Set(sources.flatMap(({ reach }) => reach.external));
  const libraries = LIBRARIES.flatMap(([header, library]) =>
    [...headers].flatMap((name) => (header.test(name) ? name.replace(header, library) : [])),
  );
  if (sources.some(({ reach }) => reach.certain.some(({ certainCode }) => /\bcuInit\s*\(/.test(certainCode))))
    libraries.push('cuda:cuda');
  const runtimes = sources.map(({ language }) => language).filter(isDeviceLanguage);
  return {
    libraries: [...new Set(libraries)].filter((library) => !runtimes.includes(library)),
    compile: [...(headers.has('omp.h') ? ['-fopenmp'] : []), ...(headers.has('pthread.h') ? ['-pthread'] : [])],
    // A C++ link has it anyway.
    link:
      headers.has('math.h') && sources.every(({ language }) => language === 'c' || language === 'asm') ? ['-lm'] : [],
  };
}
