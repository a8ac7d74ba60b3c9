import { writeFileSync } from 'node:fs';
import {
  includePathOf,
  inPrivateFolder,
  isStandardHeader,
  lookUp,
  parseDepfile,
  traceCompile,
  valuesOf,
  without,
} from '@offload/cc';
import { type Job, type Outcome, type Reader, toolIdentity } from '@offload/plugin';
import { FORCED_WRAPPER, splitCc1 } from '../driver/cc1.ts';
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

/** A project's macros and folders, and what only changes messages, names or the back end's work. */
const OWN_OPTIONS = [
  ...['-D', '-U', '-I', '-iquote', '-mllvm', '-ferror-limit', '-mrelocation-model', '-pic-level'],
  ...['-stack-protector', '-stack-protector-buffer-size', '-fdiagnostics-format'],
];
const OWN_FLAGS =
  /^-(?:[IW].|O|w$|v$|pedantic|vectorize-|pic-is-pie|mframe-pointer|fmessage-length|f(?:no-)?(?:unroll-loops|(?:function|data)-sections|(?:color|caret)-diagnostics|diagnostics-|show-)|f\w+-(?:prefix-map|compilation-dir)=)/;
const ARCH_OPTIONS = ['-target-cpu', '-target-feature', '-aux-target-cpu', '-aux-target-feature', '-tune-cpu'];
const ARCH_FLAGS = /^-D__CUDA_ARCH_LIST__=/;

interface Verdict {
  faithful: boolean;
  /** The options under which the headers had errors. */
  failedWith?: string[];
}

/** The guard was killed, crashed or couldn't read or write a file. It is thrown, so that nothing is remembered. */
export class NoVerdict extends Error {}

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

  // The verdict is about the SDK, so it is shared by all archs, sources and projects whose compile of it is the same.
  const options = guardOptions(job);
  const identity = await toolIdentity(job.tool, job.env, reader);
  const judge = (keyed: string[]): Promise<Verdict> =>
    reader.remember(
      ['preamble verdict', identity, job.env, splitCc1(job).language, keyed, forced, headers],
      (reader) => compareBothWays(job, options, forced, headers, reader),
      { shared: true },
    );
  const { faithful, failedWith = options } = await judge(without(options, ARCH_OPTIONS, ARCH_FLAGS));
  // Headers that don't compile for one arch may well do for another.
  return failedWith.join() === options.join() ? faithful : (await judge(options)).faithful;
}

/** Leaves out what is a project's own, so that it neither splits the verdict nor sways it. */
function guardOptions(job: Job): string[] {
  const options = without(sharedOptions(job), OWN_OPTIONS, OWN_FLAGS);
  return [...options.filter((arg) => typeof arg === 'string'), '-O2', '-ferror-limit', '0'];
}

/**
 * Compiles the headers alone, with their precompiled form and without, and compares what is defined. This catches a
 * `static __device__` variable that an inline host function sets: a precompiled header silently drops it.
 */
function compareBothWays(
  job: Job,
  options: string[],
  forced: readonly string[],
  headers: readonly string[],
  reader: Reader,
): Promise<Verdict> {
  const env = job.env ?? {};
  const including = forced.flatMap((name) => ['-include', name]);
  return inPrivateFolder(async (folder) => {
    const source = `${folder}/prefix.h`;
    const pch = `${folder}/prefix.pch`;
    writeFileSync(source, includeLines(headers));
    const argsWith = (...args: string[]): string[] => [...options, ...args, '-x', splitCc1(job).language, source];
    const compile = (...args: string[]): Promise<Outcome> => reader.run([job.tool, ...argsWith(...args)], { env });
    const toText = ['-emit-llvm', '-disable-llvm-passes', '-o', '-'];

    const [plain, made] = await Promise.all([
      compile(...including, ...toText),
      compile(...including, '-emit-pch', '-o', pch, '-dependency-file', '-', '-MT', 'x', '-sys-header-deps'),
    ]);
    const compiled = [plain, made].map(succeeded).every(Boolean);
    const read = parseDepfile(made.stdout).filter((path) => path !== source);
    const args = argsWith(...including);
    const search = includePathOf(args);
    for (const name of headers) lookUp(name, search.angled, reader);
    await traceCompile({ args, env, search, read, family: 'clang' }, reader);
    if (!compiled) return { faithful: false, failedWith: options };

    const precompiled = await compile('-include-pch', pch, ...toText);
    if (!succeeded(precompiled)) return { faithful: false, failedWith: options };
    return { faithful: definitionsIn(plain.stdout) === definitionsIn(precompiled.stdout) };
  });
}

/** A failure is an answer only if clang read all the code, and found errors in it. */
function succeeded({ status, signal, stderr }: Outcome): boolean {
  if (status === 0) return true;
  if (status === 1 && /:\d+:\d+: error: /.test(stderr) && !/fatal error: /.test(stderr)) return false;
  const cause = signal ? `was killed by ${signal}` : (/error: .*/.exec(stderr)?.[0] ?? `ended with status ${status}`);
  throw new NoVerdict(`the check of this SDK's headers did not finish (${cause})`);
}

/** The names and linkage in some IR, in no particular order. Numbered and private names depend on the order. */
function definitionsIn(ir: string): string {
  const definitions = ir.match(/^@[^\s.][^\s]* = (?!private)[a-z_ ]*|^define [^@\n]*@[^(\n]+/gm) ?? [];
  return definitions
    .map((line) => line.replace(/\.\d+/g, ''))
    .sort()
    .join('\n');
}
