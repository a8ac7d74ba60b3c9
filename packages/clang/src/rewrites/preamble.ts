import { findFlag, isStandardHeader, isWithin, type Prefix, valuesOf, without } from '@offload/cc';
import { type Arg, digestOf, type Job, type Reader } from '@offload/plugin';
import { depfileArgs, FORCED_WRAPPER, isCc1, splitCc1, toolchainFolders, withoutDepfile } from '../driver/cc1.ts';
import { SCAN } from '../driver/spirv.ts';
import { TRAP_DEPRECATED, TRAP_SPRUNG, trapHostCalls } from './lost-diagnostics.ts';
import type { Rewritten } from './rewrite.ts';

const PCH = 'offload-preamble.pch';
const PCH_SOURCE = 'offload-preamble.h';
const GUARD_CHECK = 'offload-preamble-check.h';
const PCH_OPTIONS = ['-fno-pch-timestamp', '-fvalidate-ast-input-files-content'];
/** A precompiled header loses debug information and the positions that these record, or can't be combined with them. */
const OFF =
  /^-(?:debug-info-kind=|fsanitize=|fprofile-instrument|fcoverage-mapping|include-pch$|fpass-plugin|load$|H$|R|-?hipstdpar|fopenmp-is-target-device|-?print-(?:before|after|changed)|-?filter-print-funcs)/;
/** A message that mentions the preamble is not the one that plain clang gives. */
const MENTIONS_PREAMBLE = 'offload-preamble|precompiled|PCH|AST file';
const IF_DIFFERENT =
  'Precompiled headers changed what the compiler says. Mend what the plain job reports, or build with --exact.';

export function isOffloadCompile(job: Job): boolean {
  return isCc1(job) && job.step !== SCAN && job.depfile !== undefined && /^(?:hip|cuda)$/.test(splitCc1(job).language);
}

export function preambleObstacle(job: Job): string | undefined {
  return findFlag(job.args, OFF);
}

/**
 * Most of a small source's time goes into parsing the SDK's headers, again for each arch. So precompile the headers
 * that it starts with, in layers that sources share as far as they agree. Same code, but perhaps in another order.
 */
export function usePreamble(job: Job, { headers, guards }: Prefix): Rewritten {
  const wrapper = valuesOf(job.args, '-include').find((name) => FORCED_WRAPPER.test(name));
  // The SDK's headers share a layer. A device constant of one layer that the next instantiates becomes a host variable.
  const throughSdk = headers.findLastIndex((header) => !isStandardHeader(header)) + 1;
  const layers = [headers.slice(0, throughSdk), headers.slice(throughSdk)].filter((layer) => layer.length > 0);
  if (!wrapper && layers.length === 0) return 'the source starts with no SDK or standard header';

  const bottom = wrapper ? precompile(job, [], undefined, wrapper) : undefined;
  const aid = layers.reduce((below, layer) => precompile(job, layer, below), bottom);

  const { options, language, input } = splitCc1(job);
  const anyGuard = guards.map((guard) => `defined(${guard})`).join(' || ');
  const check = [
    anyGuard && headers.length > 0 ? `#if ${anyGuard}\n#error\n#endif\n` : '',
    aid?.aid ? TRAP_DEPRECATED : '',
  ].join('');
  const checkTemp = `${digestOf(check).slice(0, 8)}-${GUARD_CHECK}`;
  const args = [
    ...options.filter((arg, index) => !wrapper || (arg !== wrapper && options[index + 1] !== wrapper)),
    ...usingPch(aid),
    ...(check ? ['-include', { temp: checkTemp }] : []),
    ...['-x', language, input],
  ];
  const given = check ? { ...job.given, [checkTemp]: check } : job.given;
  const fallback = { job, pattern: `${MENTIONS_PREAMBLE}|${TRAP_SPRUNG}`, ifDifferent: IF_DIFFERENT };
  return [trapHostCalls({ ...job, args, given, aid, effort: 300, fallback })];
}

function usingPch(aid: Job | undefined): Arg[] {
  return [...PCH_OPTIONS, ...(aid ? ['-include-pch', { aid: PCH }] : [])];
}

/** A job's options without those that belong to one source, so that sources can share the result. */
export function sharedOptions(job: Job): Arg[] {
  const options = without(
    withoutDepfile(splitCc1(job).options),
    ['-o', '-main-file-name', '-mlink-builtin-bitcode', '-fcuda-include-gpubinary', '-include', '-imacros', '-dumpdir'],
    /^-(?:cuid=|emit-obj$|emit-llvm|S$|disable-llvm-passes$)/,
  );
  return options.filter((arg) => !Array.isArray(arg));
}

export function includeLines(headers: readonly string[]): string {
  return headers.map((header) => `#include <${header}>\n`).join('');
}

function precompile(job: Job, headers: string[], below: Job | undefined, wrapper?: string): Job {
  const depfile = `${PCH}.d`;
  return {
    step: 'preamble',
    arch: job.arch,
    tool: job.tool,
    env: job.env,
    args: [
      ...sharedOptions(job),
      ...(wrapper ? ['-include', wrapper] : []),
      ...usingPch(below),
      ...depfileArgs(depfile),
      ...['-emit-pch', '-o', { temp: PCH }, '-x', splitCc1(job).language, { temp: PCH_SOURCE }],
    ],
    given: { [PCH_SOURCE]: includeLines(headers) },
    outputs: [PCH],
    depfile,
    aid: below,
    responseFile: true,
    effort: 1000,
  };
}

/** A project's header can get into a preamble by shadowing one that the SDK includes. That preamble is not used. */
export function foreignHeaderIn(job: Job, read: readonly string[], reader: Reader): string | undefined {
  if (!job.args.includes('-emit-pch')) return undefined;
  let bottom = job;
  while (bottom.aid) bottom = bottom.aid;
  const builtIn = toolchainFolders(bottom.args);
  const foreign = read.find((path) => !isWithin(path, builtIn) && reader.text(path) !== '');
  return foreign && `${foreign} is not a header of the toolchain\n`;
}
