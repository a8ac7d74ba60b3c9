import { writeFileSync } from 'node:fs';

/** Well below Linux's smallest limit on a command line. */
const LONGEST_COMMAND = 100_000;

/** Moves a long list of arguments into a response file at `path`, in the quoting that most tools share. */
export function fitArguments(args: readonly string[], path: string): readonly string[] {
  if (args.reduce((length, arg) => length + arg.length + 9, 0) <= LONGEST_COMMAND) return args;
  // A linker with several flavours looks for its own before it expands anything.
  const inline = args[0] === '-flavor' ? 2 : 0;
  const quoted = args.slice(inline).map((arg) => `"${arg.replace(/["\\]/g, '\\$&')}"\n`);
  writeFileSync(path, quoted.join(''));
  return [...args.slice(0, inline), `@${path}`];
}
