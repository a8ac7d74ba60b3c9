import { isIntact } from '../command/text.ts';
import type { Lookup } from './source-scan.ts';

/** A directive, and the file that it stands in. */
export type Directive = [file: string, line: string];

/** Gives the directives that hold a word, from all files of a compile and from its command line. */
export type Mentions = (word: string) => Promise<Directive[]>;

export interface Probe extends Lookup {
  /** The file that asks. Nothing if the question stands in a macro, which any file may expand. */
  asker: string | undefined;
}

const BUILT_IN = /(?<![\w$])__has_(?:include|include_next|embed)(?![\w$])/g;
const HEADER_NAME = /^(?:"([^"]+)"|<([^>]+)>)(?:\s+\w+\s*\(.*)?$/;
const DEFINITION = /^define\s+([\w$]+)(?:\(([^)]*)\))?(.*)$/s;
const WORD = /[A-Za-z_$][\w$]*/g;

/** The built-in itself, or a macro that hands it one of its arguments. */
interface Prober {
  name: string;
  argument: number;
  builtIn: string;
}

/**
 * Finds every header that a compile may have asked for with `__has_include`. A miss leaves no mark in a depfile, so
 * this follows the macros that wrap the question or spell the name. `unknown` is a file where that is not enough.
 */
export async function findProbes(
  direct: readonly Directive[],
  mentions: Mentions,
): Promise<{ probes: Probe[]; unknown: string | undefined }> {
  const probes: Probe[] = [];
  const seen = new Set<string>();
  let unknown: string | undefined;

  const isFirst = (...id: unknown[]): boolean => seen.size < seen.add(JSON.stringify(id)).size;
  const bodiesOf = async (macro: string): Promise<Directive[]> =>
    (await mentions(macro)).flatMap(([file, line]): Directive[] => {
      const [, name, parameters, body = ''] = DEFINITION.exec(line) ?? [];
      return name === macro && parameters === undefined ? [[file, body.trim()]] : [];
    });

  async function follow(prober: Prober): Promise<void> {
    if (!isFirst(prober)) return;
    for (const directive of await mentions(prober.name)) await examine(directive, prober);
  }

  async function examine([file, line]: Directive, prober: Prober): Promise<void> {
    const [, macro, list, body = line] = DEFINITION.exec(line) ?? [];
    const parameters = list?.split(',').map((name) => name.trim().replace(/^\.\.\.$/, '__VA_ARGS__')) ?? [];
    const code = body.replace(/\bdefined\s*(?:\(\s*[\w$]+\s*\)|[\w$]+)/g, '0');
    for (const { 0: word, index } of code.matchAll(WORD)) {
      if (word !== prober.name) continue;
      const operand = argumentsAt(code, index + word.length)?.[prober.argument];
      const argument = parameters.indexOf(operand ?? '');
      if (macro && argument >= 0) await follow({ ...prober, name: macro, argument });
      else if (macro && list === undefined && code.trim() === word) await follow({ ...prober, name: macro });
      else if (
        operand === undefined ||
        operand.match(WORD)?.some((part) => parameters.includes(part) && !operand.startsWith('"'))
      )
        unknown ??= file;
      else
        await resolve(
          operand,
          file,
          macro ? undefined : file,
          prober,
          macro === undefined && prober.name === prober.builtIn,
        );
    }
  }

  /** `isLiteral`: the preprocessor reads it as a header's name, and not as tokens to expand. */
  async function resolve(
    operand: string,
    file: string,
    asker: string | undefined,
    prober: Prober,
    isLiteral: boolean,
  ): Promise<void> {
    if (!isFirst(operand, asker, prober.builtIn, isLiteral)) return;
    const [, quoted, angled] = HEADER_NAME.exec(operand) ?? [];
    const name = quoted ?? angled;
    if (name === undefined) {
      if (!/^[\w$]*$/.test(operand)) unknown ??= file;
      else if (operand)
        for (const [file, body] of await bodiesOf(operand)) await resolve(body, file, asker, prober, false);
      return;
    }
    // Between the brackets, any word may be a macro, and a parenthesis may call one.
    const tokens = isLiteral ? '' : (angled ?? '');
    const bodies = await Promise.all((tokens.match(WORD) ?? []).map(bodiesOf));
    if (!isIntact(name) || tokens.includes('(') || bodies.flat().length > 0) unknown ??= file;
    const { builtIn } = prober;
    probes.push({
      name: angled && !isLiteral ? name.trim() : name,
      asker,
      kind: 'probe',
      quoted: !angled,
      next: builtIn.endsWith('next'),
      embed: builtIn.endsWith('embed'),
    });
  }

  for (const directive of direct) {
    for (const name of new Set(directive[1].match(BUILT_IN)))
      await examine(directive, { name, argument: 0, builtIn: name });
  }
  return { probes, unknown };
}

/** The arguments of the call that starts there, if one does. */
function argumentsAt(code: string, start: number): string[] | undefined {
  const rest = code.slice(start).trimStart();
  if (!rest.startsWith('(')) return undefined;
  const args = [''];
  let depth = 0;
  for (const [token] of rest.matchAll(/"[^"]*"|(?<=[(,]\s*)<[^>\s]+>|./gs)) {
    if (token === ')' && --depth === 0) return args.map((arg) => arg.trim());
    if (token === ',' && depth === 1) args.push('');
    else if (depth > 0) args[args.length - 1] += token;
    if (token === '(') depth++;
  }
  return undefined;
}
