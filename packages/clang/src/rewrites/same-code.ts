import { asCheck, readTemp, without } from '@offload/cc';
import { type Job, messagesIn, type Result, type Runner } from '@offload/plugin';
import { withoutDepfile } from '../driver/cc1.ts';

export const TO_TEXT = ['-emit-llvm', '-disable-llvm-passes', '-o', '-'];

const VARIABLE = /^(@[^\s.]\S*) = (?!private)[a-z_ ]*/gm;
const FUNCTION = /^define [^@\n]*(@[^(\n]+)\(.*\{\n(?:.*\n)*?\}$/gm;

/** The name of a function or a variable that two modules of IR don't define alike, whatever their order. */
export function firstDifference(ir: string, other: string): string | undefined {
  const [ours, theirs] = [definitionsIn(ir), definitionsIn(other)];
  const missing = (from: typeof ours, to: typeof ours): string | undefined =>
    [...from].find(([text]) => !to.has(text))?.[1];
  return missing(theirs, ours) ?? missing(ours, theirs);
}

function definitionsIn(ir: string): Map<string, string> {
  const definitions = [...ir.matchAll(VARIABLE), ...ir.matchAll(FUNCTION)];
  return new Map(definitions.map(([text, name = '']) => [unnumbered(text), name.slice(1)]));
}

/**
 * Metadata, attributes, unnamed things and namesakes are numbered as clang meets them. The lines are sorted for the
 * functions that list all kernels or initialisers, which come in that order too.
 */
function unnumbered(text: string): string {
  return text
    .replace(/[%@](?:"[^"\n]*"|[\w.$]+)/g, (name) => name.replace(/\.\d+\b/g, ''))
    .replace(/(?<=[!#%@])\d+/g, '')
    .split('\n')
    .sort()
    .join('\n');
}

const FIX =
  'Precompiled headers changed what the compiler says or makes. Mend what the plain job reports, or build with --exact.';

/** For `--verify`: holds a compile with a preamble to the plain job's success, messages and unoptimised IR. */
export async function compareWithPlain(runner: Runner, fast: Job, plain: Job, ours: Result): Promise<void> {
  const theirs = await runner.run(asCheck(plain), { cache: false });
  const difference = differenceInMessages(ours, theirs) ?? (await differenceInCode(runner, fast, plain));
  if (difference) runner.mismatch(plain, difference, FIX);
}

function differenceInMessages(ours: Result, plain: Result): string | undefined {
  const [said, expected] = [ours, plain].map(({ stdout, stderr }) => [stdout, ...messagesIn(stderr)]) as [
    string[],
    string[],
  ];
  const lost = expected.filter((message) => !said.includes(message)).join('');
  const added = said.filter((message) => !expected.includes(message)).join('');
  if (!plain.ok) return `it succeeds, but the plain job fails:\n${lost}`.trimEnd();
  if (lost) return `only the plain job says:\n${lost}`.trimEnd();
  return added ? `the plain job doesn't say:\n${added}`.trimEnd() : undefined;
}

async function differenceInCode(runner: Runner, fast: Job, plain: Job): Promise<string | undefined> {
  const irOf = async (job: Job, name: string): Promise<string | undefined> => {
    const temp = `${name}.${job.outputs[0]}.ll`;
    const rest = without(withoutDepfile(job.args), ['-o', '-split-dwarf-output'], /^-(?:cc1$|S$|emit-)/);
    const args = ['-cc1', '-emit-llvm', '-disable-llvm-passes', '-o', { temp }, ...rest];
    const toText = { ...job, step: 'verify', args, outputs: [temp] };
    return (await runner.run(toText, { cache: false })).ok ? readTemp(runner, temp) : undefined;
  };
  const [ours, theirs] = await Promise.all([irOf(fast, 'precompiled'), irOf(plain, 'plain')]);
  if (ours === undefined || theirs === undefined) return "its code can't be compared with the plain job's";
  const name = firstDifference(ours, theirs);
  return name && `the plain job makes other code for ${name}`;
}
