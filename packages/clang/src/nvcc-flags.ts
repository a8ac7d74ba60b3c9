import { routeFlags } from '@offload/cc';
import { Problem } from '@offload/plugin';

/** Clang takes many of these for something else without a word: `-lineinfo` is the library `ineinfo`. */
const SPELLINGS: [flag: RegExp, fix: string][] = [
  [/^--?use_fast_math$/, "Clang's is -ffast-math, or -Xarch_device -ffast-math for device code alone."],
  [/^(?:-lineinfo|--generate-line-info)$/, "Clang's is -gline-tables-only."],
  [/^(?:-G|--device-debug)$/, "Clang's is -g, with --cuda-noopt-device-debug for CUDA."],
  [/^--?(?:(?:expt-)?extended-lambda|expt-relaxed-constexpr)$/, 'Remove it: clang always allows that.'],
  [/^--?ftz=/, "Clang's is -fgpu-flush-denormals-to-zero."],
  [/^--?fmad=/, "Clang's is -ffp-contract=fast or -ffp-contract=off."],
  [/^--?maxrregcount\b/, "Clang's is -Xcuda-ptxas --maxrregcount=N."],
  [/^(?:-Xptxas|--ptxas-options)\b/, "Clang's is -Xcuda-ptxas, with one option after each."],
  [/^(?:-Xcompiler|--compiler-options)\b/, 'Give clang the option itself, or put -Xarch_host before it.'],
  [/^(?:-dlto|-lto|--dlink-time-opt)$/, "Clang's is -foffload-lto."],
];

export function refuseNvccFlags(flags: readonly string[], source: string): void {
  const own = routeFlags(flags).compiler;
  for (const [pattern, fix] of SPELLINGS) {
    const flag = own.find((flag) => pattern.test(flag));
    if (flag !== undefined) throw new Problem(`${flag} is an option of nvcc, but clang compiles ${source}`, { fix });
  }
}
