import { writeFileSync } from 'node:fs';
import { includePathOf, inPrivateFolder, lookUp, parseDepfile, valuesOf, without } from '@offload/cc';
import { type Job, type Reader, toolIdentity } from '@offload/plugin';
import { FORCED_WRAPPER, splitCc1 } from '../driver/cc1.ts';
import { isStandardHeader } from './known-headers.ts';
import { includeLines, sharedOptions } from './preamble.ts';

/** The SDKs whose headers the tests compare with plain clang, so that users needn't wait for it. */
export const TRIED: { clang: number; versionIn: string; version: RegExp; headers: string[] }[] = [
  {
    clang: 19,
    versionIn: 'hip/hip_version.h',
    version: /HIP_VERSION_MAJOR 5\s+#define HIP_VERSION_MINOR 2\s/,
    headers: ['__clang_hip_runtime_wrapper.h', 'hip/hip_runtime.h', 'hip/hip_runtime_api.h'],
  },
  {
    clang: 22,
    versionIn: 'cuda_runtime_api.h',
    version: /define CUDART_VERSION\s+13000\s/,
    headers: ['__clang_cuda_runtime_wrapper.h', 'cuda.h', 'cuda_runtime.h', 'cuda_runtime_api.h'],
  },
  {
    clang: 19,
    versionIn: 'rocprim/rocprim_version.hpp',
    version: /define ROCPRIM_VERSION 2 \* 100000 \+ 10 \* 100 /,
    headers: ['rocprim/rocprim.hpp'],
  },
];

/** Whether the SDK's headers in a prefix may be precompiled. `job` is a device compile, if there is one. */
export async function passesGuard(
  job: Job,
  prefix: readonly string[],
  clang: number,
  reader: Reader,
): Promise<boolean> {
  const forced = valuesOf(job.args, '-include').filter((name) => FORCED_WRAPPER.test(name));
  const headers = prefix.filter((name) => !isStandardHeader(name));
  const { system } = includePathOf(job.args);
  const wasTried = (name: string): Promise<boolean> =>
    reader.remember(['tried', name, clang, system], (reader) =>
      TRIED.some((sdk) => {
        const path =
          sdk.clang === clang && sdk.headers.includes(name) ? lookUp(sdk.versionIn, system, reader) : undefined;
        return path !== undefined && sdk.version.test(reader.text(path) ?? '');
      }),
    );
  if ((await Promise.all([...forced, ...headers].map(wasTried))).every(Boolean)) return true;

  // The verdict is about the SDK, so it is shared by all archs, flags and projects.
  const identity = await toolIdentity(job.tool, job.env, reader);
  return reader.remember(
    ['preamble guard', identity, system, forced, headers],
    (reader) => precompilesFaithfully(job, headers, reader),
    { shared: true },
  );
}

/**
 * Compiles the headers alone, with their precompiled form and without, and compares what is defined. This catches a
 * `static __device__` variable that an inline host function sets: a precompiled header silently drops it.
 */
function precompilesFaithfully(job: Job, headers: readonly string[], reader: Reader): Promise<boolean> {
  return inPrivateFolder(async (folder) => {
    const options = without(sharedOptions(job), ['-D', '-U', '-I', '-iquote'], /^-[IW]./).filter(
      (arg) => typeof arg === 'string',
    );
    const forced = valuesOf(job.args, '-include').flatMap((name) =>
      FORCED_WRAPPER.test(name) ? ['-include', name] : [],
    );
    const source = `${folder}/prefix.h`;
    const pch = `${folder}/prefix.pch`;
    writeFileSync(source, includeLines(headers));
    const compile = (...args: string[]): ReturnType<Reader['run']> =>
      reader.run([job.tool, ...options, ...args, '-x', splitCc1(job).language, source], { env: job.env ?? {} });
    const toText = ['-emit-llvm', '-disable-llvm-passes', '-o', '-'];

    const [plain, made] = await Promise.all([
      compile(...forced, ...toText),
      compile(...forced, '-emit-pch', '-o', pch, '-dependency-file', '-', '-MT', 'x', '-sys-header-deps'),
    ]);
    reader.depend(...parseDepfile(made.stdout).filter((path) => path !== source));
    const precompiled = await compile('-include-pch', pch, ...toText);
    return (
      plain.status === 0 &&
      precompiled.status === 0 &&
      definitionsIn(plain.stdout) === definitionsIn(precompiled.stdout)
    );
  });
}

/** The names and linkage in some IR, in no particular order. Numbered and private names depend on the order. */
function definitionsIn(ir: string): string {
  const definitions = ir.match(/^@[^\s.][^\s]* = (?!private)[a-z_ ]*|^define [^@\n]*@[^(\n]+/gm) ?? [];
  return definitions
    .map((line) => line.replace(/\.\d+/g, ''))
    .sort()
    .join('\n');
}
