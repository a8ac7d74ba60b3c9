import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { asBuffer, asCheck, findFlag, isSilent, lastValue, tempOf, valuesOf, writingTo } from '@offload/cc';
import { type BuiltIn, gistOf, type Job, type Result, type Runner, tempsReadBy, withoutColor } from '@offload/plugin';
import { splitCc1 } from '../driver/cc1.ts';
import { readArchive, writeArchive } from './archive.ts';
import { plainName } from './ir.ts';
import { kernelsIn } from './machine-code.ts';
import { type KernelPart, splitModule } from './split.ts';

const OFF = 'splitKernels is off';
/** The text of IR changes with each version, and so does what the back end works out across functions. */
const TESTED_VERSIONS = [19, 22];
/** Without it a device function is exported, and two parts can't both define it. */
const INTERNALIZE = '-amdgpu-internalize-symbols';
/** The back end's other options may have it look at, or report on, the module as a whole. */
const KNOWN_LLVM_OPTION =
  /^--?(?:amdgpu-(?:internalize-symbols|early-inline-all|function-calls|kernarg-preload-count)|amdhsa-code-object-version|(?:inline|unroll|pragma-unroll)-threshold)(?:=|$)/;
const OTHER_OUTPUT =
  /^-(?:emit-llvm|flto|fembed-bitcode|fbasic-block|fpatchable|fxray|finstrument|fstack-size-section)/;
/** The IR and all its parts are in memory at once. */
const MOST_BYTES = 100e6;
const MOST_NAMED = 4;

const SPLIT: BuiltIn = {
  name: 'split-kernels',
  run: ([ir = '', parts = '']) => void writeFileSync(parts, splitFile(ir)),
};
const ARCHIVE: BuiltIn = {
  name: 'archive-parts',
  run: ([archive = '', ...objects]) =>
    void writeFileSync(archive, writeArchive(objects.map((path) => readFileSync(path)))),
};

/**
 * Has each staged AMD back end cut its IR into groups of kernels. Each group is cached by content,
 * so an edit generates code for one. `jobs` are a command's, after staging. Adds to `notes` why it was left off.
 */
export function splitKernels(jobs: readonly Job[], version: number, exact: boolean, notes: Set<string>): Job[] {
  const texts = new Set<string>();
  const divided = jobs.map((job): Job => {
    const isAmdDevice = job.args.includes('-fcuda-is-device') && lastValue(job.args, '-triple')?.startsWith('amdgcn');
    if (!isAmdDevice || job.step === 'parse') return job;
    const ir = job.step === 'codegen' ? tempOf(splitCc1(job).input) : undefined;
    const obstacle = exact
      ? 'the build is exact'
      : ir
        ? obstacleTo(job, jobs, version)
        : 'the device compile is not staged';
    if (obstacle) notes.add(`${OFF}: ${obstacle}`);
    if (obstacle || !ir) return job;
    texts.add(ir);
    return { ...job, strategy: (runner) => compileInGroups(runner, job, ir) };
  });
  // Clang tells text from bitcode by its content, so the whole back end reads either.
  return divided.map((job) =>
    job.outputs.some((output) => texts.has(output))
      ? { ...job, args: job.args.map((arg) => (arg === '-emit-llvm-bc' ? '-emit-llvm' : arg)) }
      : job,
  );
}

function obstacleTo(job: Job, jobs: readonly Job[], version: number): string | undefined {
  if (!TESTED_VERSIONS.includes(version))
    return `it is tested with clang ${TESTED_VERSIONS.join(' and ')}, not ${version}`;
  const options = valuesOf(job.args, '-mllvm');
  const flag = findFlag(job.args, OTHER_OUTPUT) ?? options.find((option) => !KNOWN_LLVM_OPTION.test(option));
  if (flag) return job.args.includes('--offload-new-driver') ? '--offload-new-driver' : flag;
  if (!options.includes(INTERNALIZE)) return 'device functions are exported';
  const links = jobs.filter((other) => tempsReadBy(other).some((temp) => job.outputs.includes(temp)));
  const takesArchive = ({ step, args }: Job): boolean => step === 'device link' && args.includes('--whole-archive');
  return links.length > 0 && links.every(takesArchive) ? undefined : 'the device code is not linked at once';
}

function splitFile(path: string): string {
  try {
    if (statSync(path).size <= MOST_BYTES) return JSON.stringify(splitModule(readFileSync(path, 'latin1')));
  } catch (error) {
    // A text or a chain of calls that is too long for Node.
    if (!(error instanceof RangeError)) throw error;
  }
  return JSON.stringify('its IR is too large');
}

/** The groups' objects go into an archive, which the driver's link takes in place of the one object. */
async function compileInGroups(runner: Runner, whole: Job, ir: string): Promise<Result> {
  const { arch, outputs } = whole;
  const [object = ''] = outputs;
  const compileWhole = (why: string): Promise<Result> => {
    runner.note(`${OFF}: ${why}`);
    return runner.run(whole);
  };
  const list = `${ir}.parts`;
  await runner.run({ step: 'split', arch, tool: SPLIT, args: [{ temp: ir }, { temp: list }], outputs: [list] });
  const parts: KernelPart[] | string = JSON.parse(readFileSync(await runner.path(list), 'utf8'));
  if (typeof parts === 'string') return compileWhole(parts);

  const results = await Promise.all(
    parts.map(({ name, kernels, ir: content }) => {
      const args = whole.args.with(-1, { temp: `${object}.${name}.ll`, content });
      const group = writingTo({ ...whole, args, strategy: undefined }, `${object}.${name}.o`);
      return runner.run(group, { subject: kernels.join(', ') || 'the variables' });
    }),
  );
  const complaint = results.find((result) => !isSilent(result));
  if (complaint) return compileWhole(`a codegen job says "${firstWords(complaint)}"`);
  const args = [object, ...results.flatMap(({ job }) => job.outputs)].map((temp) => ({ temp }));
  const joined = await runner.run({ step: 'join', arch, tool: ARCHIVE, args, outputs, effort: 1 });
  if (!runner.verifying) return joined;

  const plain = await runner.run(asCheck(whole), { cache: false });
  if (!plain.ok) return compileWhole(`the whole compile says "${firstWords(plain)}"`);
  const read = async (temp = ''): Promise<Buffer> => readFileSync(await runner.path(temp));
  const difference = compare(await read(object), await read(plain.job.outputs[0]), arch ?? '');
  if (difference) runner.mismatch(whole, difference.message, difference.fix);
  return joined;
}

function firstWords({ stdout, stderr }: Result): string {
  return (
    gistOf(stderr) ||
    (withoutColor(stderr + stdout)
      .trim()
      .split('\n', 1)[0] ??
      '')
  );
}

function compare(archive: Uint8Array, whole: Uint8Array, arch: string): { message: string; fix: string } | undefined {
  const ours = new Map(readArchive(asBuffer(archive)).flatMap((object) => [...kernelsIn(object, arch)]));
  const theirs = kernelsIn(asBuffer(whole), arch);
  const differences = [...new Set([...theirs.keys(), ...ours.keys()])].flatMap((symbol) => {
    const [a, b, name] = [ours.get(symbol), theirs.get(symbol), plainName({ name: `@${symbol}` })];
    if (!a || !b) return `${name} is ${a ? 'extra' : 'missing'}`;
    if (a.descriptor !== b.descriptor) return `${name} has another descriptor`;
    if (!a.isWhole || !b.isWhole) return `${name} has a call that can't be followed`;
    return a.code === b.code ? [] : `${name} has other code`;
  });
  if (differences.length === 0) return undefined;
  const more = differences.length > MOST_NAMED ? `, and ${differences.length - MOST_NAMED} more` : '';
  return {
    message: `split kernels differ from the whole compile's: ${differences.slice(0, MOST_NAMED).join(', ')}${more}`,
    fix: 'The optimiser may only have chosen otherwise. Test these kernels, or set splitKernels: false for this source.',
  };
}
