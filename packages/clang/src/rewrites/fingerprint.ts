import { statSync } from 'node:fs';
import { editTemp, findFlag, includePathOf, lastValue, readTemp, thenEdit, writingTo } from '@offload/cc';
import {
  digestOf,
  filesReadBy,
  gistOf,
  type Job,
  type Reader,
  type Result,
  type Runner,
  withoutColor,
} from '@offload/plugin';
import { compilesSource, optimisationLevel, splitCc1, toolchainFolders } from '../driver/cc1.ts';
import { projectFiles } from './project-files.ts';
import type { Compile, Rewritten } from './rewrite.ts';

/** With these the back end reads more than the IR, or writes more than code. */
const OFF =
  /^-(?:R|fsanitize|fprofile|fcoverage-mapping|fpass-plugin|load$|split-dwarf-output|mlink-builtin-bitcode-postopt|fembed-bitcode|-?filter-print-funcs|-?hipstdpar|-?print-(?:before|after|changed)|disable-llvm-(?:passes|optzns))/;
/** The size of an output whose back end takes about as long as a front end with a preamble. */
const WORTH_IT = { ptx: 500e3, object: 50e3 };
/** A front end without one is that much slower. */
const WITHOUT_PREAMBLE = 3;

/**
 * Where a compile from bitcode would round differently, as in CUDA and under fast maths, the unoptimised IR is only a
 * key. After an edit to host code it is as it was, and the job is a hit. On a miss the whole job runs, so: same bytes.
 */
export function addFingerprint(job: Job, compile: Compile): Rewritten {
  if (!compilesSource(job) || !job.args.includes('-fcuda-is-device')) return undefined;
  const action = findFlag(job.args, /^-(?:S|emit-obj)$/);
  if (!action || findFlag(job.args, /^-emit-llvm/) || optimisationLevel(job) === '-O0') return undefined;
  const obstacle = findFlag(job.args, OFF);
  if (obstacle) return obstacle;

  const ir = `${job.outputs[0]}.ll`;
  const args = job.args.flatMap((arg) =>
    arg === action ? ['-emit-llvm', '-disable-llvm-passes', '-emit-llvm-uselists'] : [arg],
  );
  const parse = writingTo({ ...job, step: 'parse', args }, ir);
  const whole = compile(job);
  const bytes = lastValue(job.args, '-triple')?.startsWith('nvptx') ? WORTH_IT.ptx : WORTH_IT.object;
  const worthIt = bytes * (whole.strategy ? 1 : WITHOUT_PREAMBLE);
  const [output = ''] = job.outputs;
  const byIr: Job = {
    ...job,
    inputs: [...filesReadBy(job).filter((path) => path !== splitCc1(job).input), { temp: ir }],
    outputs: [output],
  };
  async function takeFingerprint(runner: Runner): Promise<Result> {
    const print = await runner.run(
      thenEdit(compile(parse), 'digest of the IR', (runner) =>
        editTemp(runner, ir, (text) => digestOfIr(text, diagnosticPragmas(job, runner.reader))),
      ),
    );
    return { ...print, ok: print.ok && (await readTemp(runner, ir)) !== '' };
  }
  const keepByIr = (runner: Runner, print: Result, make: (runner: Runner) => Promise<Result>): Promise<Result> =>
    // What only the whole job says has a position in the source, which the IR doesn't hold.
    runner.memo(byIr, 'fingerprint', make, { byKeyAlone: true, keepIf: (result) => agree(result, print) });

  async function strategy(runner: Runner): Promise<Result> {
    const hint = runner.hint<LastRun>(['fingerprint', job.tool, job.args]);
    const last = hint?.get() ?? {};
    let print = last.pays ? await takeFingerprint(runner) : undefined;
    let made: Result | undefined;
    const make = async (runner: Runner): Promise<Result> => {
      made ??= await runner.run(whole);
      return made;
    };
    const result = await (print?.ok ? keepByIr(runner, print, make) : make(runner));
    if (!made) return { ...result, stdout: print?.stdout ?? '', stderr: print?.stderr ?? '' };
    const warnsAgain = last.warning && withoutColor(result.stderr).includes(last.warning);
    if (!hint || result.event.status !== 'ran' || warnsAgain) return result;

    const isLarge = statSync(await runner.path(output)).size >= worthIt;
    if (isLarge && !print) {
      print = await takeFingerprint(runner);
      if (print.ok) await keepByIr(runner, print, make);
    }
    const saidByBoth = new Set(print?.stderr.split('\n'));
    const saidAlone = print ? result.stderr.split('\n').filter((line) => !saidByBoth.has(line)) : [];
    hint.set(isLarge && print && agree(result, print) ? { pays: true } : { warning: gistOf(saidAlone.join('\n')) });
    return result;
  }
  return [{ ...job, strategy }];
}

/** What the job's last run showed: that a fingerprint pays, or a warning of the back end that makes it useless. */
interface LastRun {
  pays?: true;
  warning?: string;
}

function agree(a: Result, b: Result): boolean {
  return a.ok && b.ok && a.stdout === b.stdout && a.stderr === b.stderr;
}

/** The positions of inline assembly are left out: they move with any edit, and serve only messages. */
function digestOfIr(ir: string, pragmas: string): string {
  // The assembler would read a file that the IR only names.
  if (/\.inc(?:bin|lude)\b/i.test(ir)) return '';
  const positions = new Set(ir.match(/(?<=, !srcloc )!\d+/g));
  return digestOf(
    pragmas + ir.replace(/^(!\d+) = !\{i\d\d [\d, i-]+\}$/gm, (line, id: string) => (positions.has(id) ? id : line)),
  );
}

/** They decide which of the back end's warnings are shown, or are errors, and the IR doesn't hold them. */
function diagnosticPragmas(job: Job, reader: Reader): string {
  const files = projectFiles(
    [String(splitCc1(job).input)],
    includePathOf(job.args),
    toolchainFolders(job.args),
    reader,
  );
  const texts = [...files].flatMap(([path, file]) => (file.mentionsDiagnostic && reader.text(path)) || []);
  const pragmas = texts.flatMap((text) => [...text.matchAll(/\b(?:GCC|clang)[ \t]+diagnostic\b.*/g)]);
  return pragmas.map(({ 0: line, index }) => `${index} ${line}\n`).join('');
}
