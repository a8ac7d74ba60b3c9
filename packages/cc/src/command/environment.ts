import { cpus } from 'node:os';
import { delimiter } from 'node:path';
import { type DriverCommand, digestOfJson, type Environment } from '@offload/plugin';

/** The whole environment of a process that we start. */
export type JobEnv = Record<string, string>;

/** The variables that change what clang, its tools or the linker make. */
const KEYED =
  /^(?:CPATH|C_INCLUDE_PATH|CPLUS_INCLUDE_PATH|LIBRARY_PATH|COMPILER_PATH|GCC_EXEC_PREFIX|LD_LIBRARY_PATH|LD_RUN_PATH|ROCM_PATH|HIP_PATH|HIP_DEVICE_LIB_PATH|SOURCE_DATE_EPOCH|CCC_OVERRIDE_OPTIONS|CLANG_NO_DEFAULT_CONFIG|OFFLOAD_BUNDLER_\w+|COMPRESSED_BUNDLE_FORMAT_VERSION|LLVM_OVERRIDE_PRODUCER|LLD_VERSION|TZ)$/;
/** These steer hipcc's choice of a clang command. */
const HIPCC =
  /^(?:HIPCC_\w+|HIP_(?:PLATFORM|COMPILER|RUNTIME|CLANG_\w+|LIB_PATH|ROCCLR_HOME|COMPILE_CXX_AS_HIP)|HCC_AMDGPU_TARGET|DEVICE_LIB_PATH|HSA_PATH|CUDA_PATH)$/;

function pick(env: Environment, names: RegExp): JobEnv {
  const picked: JobEnv = {};
  for (const name of Object.keys(env).sort()) {
    const value = env[name];
    if (value !== undefined && names.test(name)) picked[name] = value;
  }
  return picked;
}

/** All that a job sees of the user's environment. */
export function jobEnv(env: Environment): JobEnv {
  return pick(env, KEYED);
}

/** The `PATH` without the folders that `npm run` adds, so that a build is the same with npm and without. */
export function userPath(env: Environment): string {
  const addedByNpm = /\/node_modules\/\.bin$|\/node-gyp-bin$/;
  return (env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => !addedByNpm.test(folder))
    .join(delimiter);
}

/** All that the driver sees of it. */
export function driverEnv(env: Environment): JobEnv {
  return { ...jobEnv(env), ...pick(env, HIPCC), PATH: userPath(env) };
}

/** What `-march=native` and its kin stand for here, if a command has one. */
export function processorFor(argv: readonly string[]): string | undefined {
  return argv.some((arg) => arg.endsWith('=native')) ? cpus()[0]?.model : undefined;
}

const envDigests = new WeakMap<Environment, string>();

/** What a compiler's answers depend on, besides its arguments and the disk. */
export function surroundingsOf({ compiler, args, env }: DriverCommand): unknown {
  if (!envDigests.has(env)) envDigests.set(env, digestOfJson(driverEnv(env)));
  return [envDigests.get(env), processorFor(compiler) ?? processorFor(args)];
}
