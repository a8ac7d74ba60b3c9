import { normalize } from 'node:path';
import { type FoundPrefix, findFlag, findPrefix, includePathOf, valuesOf } from '@offload/cc';
import type { Job, Reader } from '@offload/plugin';
import { FORCED_WRAPPER, spelledSearchPath, splitCc1, toolchainFolders } from '../driver/cc1.ts';
import { hasPluginHeaders } from './carry-over.ts';
import { noticedBy, ownHeaderObstacle } from './own-header.ts';
import { guardOwnHeader, passesGuard } from './preamble-guard.ts';
import { projectFiles } from './project-files.ts';
import { worthPrecompiling } from './worth-precompiling.ts';

/** A precompiled header loses the macros, types and positions that these record, or can't be combined with them. */
const OFF =
  /^-(?:debug-info-kind=unused-types|debug-info-macro|dwarf-ext-refs|gembed-source|imacros$|fmax-tokens|fsanitize=|fprofile-instrument|fcoverage-mapping|include-pch$|fpass-plugin|load$|H$|R|-?hipstdpar|fopenmp-is-target-device|foffload-implicit-host-device-templates|-?print-(?:before|after|changed)|-?filter-print-funcs)/;
/** With modules on, earlier clangs take a header's host and device overloads for one function when they load it. */
const MODULES = { flags: /^-(?:std=(?:c|gnu)\+\+2.|f(?:cxx-)?modules)$/, fixedIn: 21 };

export interface PreambleChoice {
  /** Or why there is none. */
  preamble: FoundPrefix | string;
  /** Why it holds less than it could. */
  notes: string[];
  /** Why a header that the user asked for is precompiled for no source. */
  warnings: string[];
  advice?: string | undefined;
}

/** Decides what to precompile for a job's source. `precompile` has the project's headers that the user allows. */
export async function choosePreamble(
  job: Job,
  precompile: readonly string[],
  clang: number,
  reader: Reader,
): Promise<PreambleChoice> {
  const obstacle = preambleObstacle(job, clang);
  if (obstacle) return { preamble: obstacle, notes: [], warnings: [] };
  if (!hasPluginHeaders(job, reader)) return withoutPluginHeaders(precompile, clang);
  const wished = prefixOf(job, precompile, reader);
  const refusal = precompile.length > 0 ? await refuseOwnHeader(job, wished, reader) : undefined;
  const notes = refusal ? [`precompile is off: ${refusal.reason}`] : [];
  const warnings = precompile
    .filter((path) => !reader.isFile(path))
    .map((path) => `${path} is not precompiled: there is no such file`);
  if (refusal?.warning) warnings.push(refusal.warning);

  const prefix = refusal && wished.own ? prefixOf(job, [], reader) : wished;
  if (!prefix.own && !(await passesGuard(job, prefix.headers, clang, reader)))
    return { preamble: "this SDK's headers compile differently when precompiled", notes, warnings };

  const starts = prefix.open.length > 0 ? [String(splitCc1(job).input)] : [];
  const files = projectFiles(starts, includePathOf(job.args), toolchainFolders(job.args), reader);
  const header = wished.own ? undefined : worthPrecompiling(prefix, files, reader);
  const advice = header && `adding '${header}' to \`precompile\` would save parsing it for each source`;
  return { preamble: prefix, notes, warnings, advice };
}

function withoutPluginHeaders(precompile: readonly string[], clang: number): PreambleChoice {
  const reason = "clang's development headers are missing";
  const packages = `libclang-${clang}-dev and llvm-${clang}-dev, or ROCm's rocm-llvm-dev`;
  return {
    preamble: reason,
    notes: [],
    warnings: precompile.map((path) => `${path} is not precompiled: ${reason}. Install ${packages}.`),
    advice: `installing ${packages}, would let the SDK's headers be precompiled`,
  };
}

export function preambleObstacle(job: Job, clang: number): string | undefined {
  const modules = clang < MODULES.fixedIn ? findFlag(job.args, MODULES.flags) : undefined;
  return findFlag(job.args, OFF) ?? (modules && `${modules} needs clang ${MODULES.fixedIn} for it`);
}

/** A header that the user forces in comes before the source's own includes, and may define anything. */
export function forcedByUser(job: Job): string[] {
  return valuesOf(job.args, '-include').filter((name) => !FORCED_WRAPPER.test(name));
}

/** The headers that a job's source starts with. `wanted` are the project's that may be among them. */
function prefixOf(job: Job, wanted: readonly string[], reader: Reader): FoundPrefix {
  if (forcedByUser(job).length > 0 || findFlag(job.args, /^--system-header-prefix/))
    return { headers: [], guards: [], chains: new Map(), open: [] };
  const source = String(splitCc1(job).input);
  return findPrefix(source, spelledSearchPath(job.args), toolchainFolders(job.args), reader, wanted);
}

async function refuseOwnHeader(
  job: Job,
  prefix: FoundPrefix,
  reader: Reader,
): Promise<{ reason: string; warning?: string } | undefined> {
  const { own, headers } = prefix;
  if (!own) return { reason: 'the source starts with none of its headers' };
  const obstacle = ownHeaderObstacle(job);
  if (obstacle) return { reason: obstacle };
  const { fault, read } = await guardOwnHeader(job, headers, own, reader);
  if (fault === '') return { reason: `${own} does not compile alone` };
  const reason = fault ?? noticedBy(prefix, read, reader);
  if (reason === undefined) return undefined;
  return { reason: `${normalize(own)}: ${reason}`, warning: fault && `${normalize(own)} is not precompiled: ${fault}` };
}
