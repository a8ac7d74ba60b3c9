import { cpus } from 'node:os';
import { delimiter } from 'node:path';

export type Env = Record<string, string>;
export type UserEnv = Record<string, string | undefined>;

/** The variables that change what clang, its tools or the linker make. */
const KEYED =
  /^(?:CPATH|C_INCLUDE_PATH|CPLUS_INCLUDE_PATH|LIBRARY_PATH|COMPILER_PATH|GCC_EXEC_PREFIX|LD_LIBRARY_PATH|LD_RUN_PATH|ROCM_PATH|HIP_PATH|HIP_DEVICE_LIB_PATH|SOURCE_DATE_EPOCH|CCC_OVERRIDE_OPTIONS|CLANG_NO_DEFAULT_CONFIG|OFFLOAD_BUNDLER_\w+|COMPRESSED_BUNDLE_FORMAT_VERSION|LLVM_OVERRIDE_PRODUCER|LLD_VERSION|TZ)$/;
/** These steer hipcc's choice of a clang command. */
const HIPCC =
  /^(?:HIPCC_\w+|HIP_(?:PLATFORM|COMPILER|RUNTIME|CLANG_\w+|LIB_PATH|ROCCLR_HOME|COMPILE_CXX_AS_HIP)|HCC_AMDGPU_TARGET|DEVICE_LIB_PATH|HSA_PATH|CUDA_PATH)$/;

function pick(env: UserEnv, names: RegExp): Env {
  const picked: Env = {};
  for (const name of Object.keys(env).sort()) {
    const value = env[name];
    if (value !== undefined && names.test(name)) picked[name] = value;
  }
  return picked;
}

/** All that a job sees of the user's environment. */
export function jobEnv(env: UserEnv): Env {
  return pick(env, KEYED);
}

/** The `PATH` without the folders that `npm run` adds, so that a build is the same with npm and without. */
export function searchPath(env: UserEnv): string {
  const addedByNpm = /\/node_modules\/\.bin$|\/node-gyp-bin$/;
  return (env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => !addedByNpm.test(folder))
    .join(delimiter);
}

/** All that the driver sees of it. */
export function driverEnv(env: UserEnv): Env {
  return { ...jobEnv(env), ...pick(env, HIPCC), PATH: searchPath(env) };
}

/** What `-march=native` and its kin stand for here, if a command has one. */
export function processorFor(argv: readonly string[]): string | undefined {
  return argv.some((arg) => arg.endsWith('=native')) ? cpus()[0]?.model : undefined;
}
