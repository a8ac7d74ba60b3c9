import { readFileSync, writeFileSync } from 'node:fs';
import { findFlag, lastValue, writingTo } from '@offload/cc';
import { digestOf, type Job } from '@offload/plugin';
import { isCc1, optimisationLevel } from '../driver/cc1.ts';
import { withoutTrap } from './lost-diagnostics.ts';
import type { Rewritten } from './rewrite.ts';

export const DIGEST_IR = 'digest-ir';
/** With these the back end reads more than the IR, or writes more than code. */
const OFF =
  /^-(?:R|fsanitize|fprofile|fcoverage-mapping|fpass-plugin|load$|split-dwarf-output|mlink-builtin-bitcode-postopt|fembed-bitcode|-?filter-print-funcs|-?hipstdpar|disable-llvm-(?:passes|optzns))/;
/** The size of an output whose back end takes about as long as a front end with a preamble. */
const WORTH_IT = { ptx: 500e3, object: 50e3 };
/** A front end without one is that much slower. */
const WITHOUT_PREAMBLE = 3;

/**
 * Where a compile from bitcode would round differently, as in CUDA and under fast maths, the unoptimised IR is only a
 * key. After an edit to host code it is as it was, and the job is a hit. On a miss the whole job runs, so: same bytes.
 */
export function addFingerprint(job: Job): Rewritten {
  if (!isCc1(job) || !job.depfile || !job.args.includes('-fcuda-is-device')) return undefined;
  const action = findFlag(job.args, /^-(?:S|emit-obj)$/);
  if (!action || findFlag(job.args, /^-emit-llvm/) || optimisationLevel(job) === '-O0') return undefined;
  const obstacle = findFlag(withoutTrap(job.args), OFF);
  if (obstacle) return obstacle;

  const ir = `${job.outputs[0]}.ll`;
  const args = withoutTrap(job.args).flatMap((arg) =>
    arg === action ? ['-emit-llvm', '-disable-llvm-passes', '-emit-llvm-uselists'] : [arg],
  );
  const amend = { builtIn: DIGEST_IR, args: [{ temp: ir }] };
  const parse = writingTo({ ...job, step: 'parse', args, amend, fallback: undefined }, ir);
  const bytes = lastValue(job.args, '-triple')?.startsWith('nvptx') ? WORTH_IT.ptx : WORTH_IT.object;
  return [{ ...job, fingerprint: { job: parse, fromBytes: bytes * (job.aid ? 1 : WITHOUT_PREAMBLE) } }];
}

/** Replaces IR by its digest. The positions of inline assembly are left out: they move with any edit, and serve only messages. */
export function digestIr([path = '']: readonly string[]): string | undefined {
  const ir = readFileSync(path, 'latin1');
  // A fingerprint that says more than its job is not used.
  if (!/^target triple = /m.test(ir)) return 'the IR is not a whole module\n';
  const positions = new Set(ir.match(/(?<=, !srcloc )!\d+/g));
  const kept = ir.replace(/^(!\d+) = !\{i\d\d [\d, i-]+\}$/gm, (line, id: string) => (positions.has(id) ? id : line));
  writeFileSync(path, digestOf(kept));
  return undefined;
}
