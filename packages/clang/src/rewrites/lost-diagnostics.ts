import type { Arg, Job } from '@offload/plugin';

// A precompiled header loses some of clang's messages. These traps cost nothing, and make a compile that may have lost
// one print something instead, so that it falls back on the plain compile.

/** What a sprung trap prints, or a clang that doesn't know its option. */
export const TRAP_SPRUNG = 'IR Dump Before|Unknown command line argument';

/** The host functions that libstdc++'s `constexpr` functions call. */
const HOST_ONLY = [
  ...['bad_alloc', 'bad_array_new_length', 'bad_cast', 'bad_function_call', 'bad_optional_access'].map((name) =>
    inStd(`__throw_${name}`, 'v'),
  ),
  ...[
    'bad_variant_access',
    'domain_error',
    'invalid_argument',
    'length_error',
    'logic_error',
    'out_of_range',
    'overflow_error',
    'range_error',
    'runtime_error',
  ].map((name) => inStd(`__throw_${name}`, 'PKc')),
  inStd('__throw_out_of_range_fmt', 'PKcz'),
  inStd('__glibcxx_assert_fail', 'PKciS0_S0_'),
  inStd('terminate', 'v'),
  ...['__cxa_throw', '__cxa_rethrow', 'wcslen', 'wmemchr', 'wmemcmp', 'wmemcpy', 'wmemmove', 'wmemset'],
];

const TRAP = ['-print-before=forceattrs,always-inline', `-filter-print-funcs=${HOST_ONLY.join(',')}`];

function inStd(name: string, parameters: string): string {
  return `_ZSt${name.length}${name}${parameters}`;
}

/**
 * An error in a host-and-device function waits until device code calls it, and a precompiled header doesn't keep what
 * waits. So have LLVM print the host functions that device code refers to, before it can optimise the calls away.
 * `forceattrs` is at the start of an optimising pipeline, and `always-inline` at the start of that of -O0.
 */
export function trapHostCalls(job: Job): Job {
  if (!job.args.includes('-fcuda-is-device') || job.args.includes('-disable-llvm-passes')) return job;
  return { ...job, args: job.args.toSpliced(-3, 0, ...TRAP.flatMap((option) => ['-mllvm', option])) };
}

/** For a job that is to write IR as text, which the trap would filter too. */
export function withoutTrap(args: readonly Arg[]): Arg[] {
  return args.filter((arg, index) => !TRAP.some((option) => option === arg || option === args[index + 1]));
}

/**
 * A class template that one layer declares, and the next defines, loses the definition's attributes. In libstdc++ that
 * is `auto_ptr`. A deprecated macro warns wherever the template would, and names this file when it does.
 */
export const TRAP_DEPRECATED = `#if defined(_BACKWARD_AUTO_PTR_H) && !defined(auto_ptr)
#define auto_ptr auto_ptr
#pragma clang deprecated(auto_ptr, "offload-preamble")
#endif
`;
