import { type Global, headerOf, isUnnamed, Refusal, tokenize } from './ir.ts';
import type { References } from './references.ts';

/** These name what the whole source holds, and so change with an edit anywhere in it. */
const UNIT_LISTS = /, (?:enums|retainedTypes|globals|imports|macros): !\d+/g;
const CHECKSUM = /, checksumkind: \w+, checksum: "\w+"/;

/** Prints modules that hold some of another's globals. */
export class Printer {
  readonly #references: References;
  readonly #tokens = new Map<string, string[]>();

  constructor(references: References) {
    this.#references = references;
  }

  /** All that is numbered is numbered anew by its first use, so the text says nothing of what was left out. */
  print(globals: readonly Global[]): string {
    const { target, nodes, lists } = this.#references.module;
    const names = new Map<string, string>();
    const pending: string[] = [];
    const counts = { '@': 0, '%': 0, '#': 0, '!': 0 };
    for (const { name } of globals.filter(isUnnamed)) names.set(name, `@offload.unnamed.${counts['@']++}`);
    const rename = (token: string): string => {
      const sigil = token[0];
      if (sigil === ';') return '';
      const known = sigil === '"' ? token : names.get(token);
      if (known || !(sigil === '%' || sigil === '#' || sigil === '!') || !nodes.has(token)) return known ?? token;
      const name = `${sigil === '%' ? '%offload.type.' : sigil}${counts[sigil]++}`;
      names.set(token, name);
      pending.push(token);
      return name;
    };
    const spell = (tokens: readonly string[]): string => {
      let text = tokens[0] ?? '';
      for (let index = 1; index < tokens.length; index += 2) text += rename(tokens[index] ?? '') + tokens[index + 1];
      return text;
    };

    // A numbered type can't be told from a local value without parsing each instruction, so all stay as they are.
    const types: string[] = [];
    for (let number = 0; nodes.has(`%${number}`); number++)
      types.push(`%${number} = ${spell(this.#tokensOf(`%${number}`))}`);
    const comdats = globals.filter(hasComdat).map(({ name }) => `$${rename(name).slice(1)} = comdat any`);
    const lines = globals.map((global) => spell(this.#references.tokens(global)));
    for (const [name, members] of lists) lines.push(`${name} = !{${members.map(rename).join(', ')}}`);
    const unit = lists.get('!llvm.dbg.cu')?.[0];
    for (const token of pending) {
      const tokens = token === unit ? tokenize(unitOf(nodes.get(unit) ?? '', globals)) : this.#tokensOf(token);
      const line = `${token[0] === '#' ? 'attributes ' : ''}${rename(token)} = ${spell(tokens)}`;
      (token[0] === '%' ? types : lines).push(line);
    }
    return ['source_filename = "offload-part"', ...target, ...types, ...comdats, ...lines, ''].join('\n');
  }

  #tokensOf(node: string): string[] {
    let tokens = this.#tokens.get(node);
    if (!tokens) {
      tokens = tokenize(standAlone(this.#references.module.nodes.get(node) ?? ''));
      if (tokens.some((token, index) => index % 2 === 1 && token[0] === '@'))
        throw new Refusal('its metadata refers to a function or a variable');
      this.#tokens.set(node, tokens);
    }
    return tokens;
  }
}

function hasComdat(global: Global): boolean {
  return / comdat\b[^"]*$/.test(headerOf(global));
}

/** A node without what ties it to the rest of the source. */
function standAlone(node: string): string {
  if (node.startsWith('!DIFile(')) return node.replace(CHECKSUM, '');
  return node.startsWith('!DITemplateValueParameter(') ? node.replace(/\bvalue: ptr [^"]*@.*/, 'value: null)') : node;
}

/** The unit of debug information, with a part's own variables. */
function unitOf(unit: string, globals: readonly Global[]): string {
  const variables = globals.flatMap(({ kind, text }) =>
    kind === 'variable' ? (/(?:, !dbg !\d+)+$/.exec(text)?.[0].match(/!\d+/g) ?? []) : [],
  );
  return unit.replace(UNIT_LISTS, '').replace(/\)$/, `, globals: !{${variables.join(', ')}})`);
}
