import { without } from '@offload/cc';
import type { Job, Reader } from '@offload/plugin';
import { withoutDepfile } from '../driver/cc1.ts';
import { withoutTrap } from './lost-diagnostics.ts';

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

/** For `--verify`: compiles with a preamble and without, as far as the unoptimised IR. */
export async function compareCode(job: Job, plain: Job, reader: Reader): Promise<string | undefined> {
  const [ours, theirs] = await Promise.all(
    [job, plain].map(({ tool, args, env = {} }) => {
      const rest = without(withoutTrap(withoutDepfile(args)), ['-o', '-split-dwarf-output'], /^-(?:cc1$|S$|emit-)/);
      return reader.run([tool, '-cc1', ...TO_TEXT, ...rest.map(String)], { env });
    }),
  );
  if (ours?.status !== 0 || theirs?.status !== 0) return "its code can't be compared with the plain job's";
  const name = firstDifference(ours.stdout, theirs.stdout);
  return name && `the plain job makes other code for ${name}`;
}
