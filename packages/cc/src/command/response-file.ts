import { Problem, type Reader } from '@offload/plugin';
import { isIntact } from './text.ts';

const DEEPEST_NESTING = 32;
const MOST_ARGUMENTS = 2_000_000;

/** Splits a response file as LLVM's GNU tokenizer does: a backslash escapes anything, also between quotes. */
export function splitResponseFile(text: string): string[] {
  const args: string[] = [];
  let arg = '';
  let quote = '';
  for (let index = 0; index < text.length; index++) {
    const char = text.charAt(index);
    if (char === '\\' && index + 1 < text.length) arg += text.charAt(++index);
    else if (char === quote) quote = '';
    else if (quote) arg += char;
    else if (char === '"' || char === "'") quote = char;
    else if (!' \t\r\n'.includes(char)) arg += char;
    else if (arg) {
      args.push(arg);
      arg = '';
    }
  }
  return arg ? [...args, arg] : args;
}

/** Replaces each `@file` by its content. One that names no file stays, and so does one that only the tool can read. */
export function expandResponseFiles(args: readonly string[], reader: Reader): string[] {
  if (args.includes('--rsp-quoting=windows')) return [...args];
  const expanded: string[] = [];
  let visited = 0;
  const expand = (list: readonly string[], within: string[]): void => {
    for (const arg of list) {
      const where = within[0];
      if (++visited > MOST_ARGUMENTS)
        throw new Problem(`a command has more than ${MOST_ARGUMENTS} arguments`, { where });
      const text = arg.startsWith('@') ? reader.text(arg.slice(1)) : undefined;
      if (text === undefined || !isIntact(text)) expanded.push(arg);
      else if (within.includes(arg)) throw new Problem(`the response file ${arg} includes itself`, { where });
      else if (within.length < DEEPEST_NESTING) expand(splitResponseFile(text), [...within, arg]);
      else throw new Problem(`response files are nested more than ${DEEPEST_NESTING} deep`, { where });
    }
  };
  expand(args, []);
  return expanded;
}
