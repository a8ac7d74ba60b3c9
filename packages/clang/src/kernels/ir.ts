/** Why a module is compiled whole. */
export class Refusal extends Error {}

/** A function or a variable, defined or declared. */
export interface Global {
  /** With its `@`. */
  name: string;
  kind: 'function' | 'variable';
  isDefined: boolean;
  /** The words between `define` or `=` and the type: linkage, visibility, address space and so on. */
  traits: string[];
  text: string;
}

/** A module of LLVM's textual IR, cut at its top level. */
export interface Module {
  /** The data layout and the triple. */
  target: string[];
  globals: Map<string, Global>;
  /** The definitions of types (`%name`), attribute groups (`#0`) and metadata (`!0`). */
  nodes: Map<string, string>;
  /** The nodes of named metadata, such as `!llvm.ident`. */
  lists: Map<string, string[]>;
}

const NAME = String.raw`(?:"[^"]*"|[-\w.$]+)`;
const GLOBAL_NAME = new RegExp(`@${NAME}`);
/** Strings are tokens too, so that nothing in them is taken for a name. `%0` is none: it may be a type or a local value. */
const TOKEN = new RegExp(String.raw`(@${NAME}|%(?!\d)${NAME}|[!#]\d+|"[^"]*"|;.*)`);
/** What differs with the rest of the source, and decides no code: the positions of inline assembly, and the order of a constant's uses. */
const INCIDENTAL = /, !srcloc !\d+|^ {2}uselistorder (?!.* %[\w.]+, \{).*\n/gm;
const IGNORED = /^(?:$|;|source_filename = |uselistorder |\$.* = comdat any$)/;

/** Reads what clang prints, and refuses any line of another kind. */
export function parseModule(ir: string): Module {
  const module: Module = { target: [], globals: new Map(), nodes: new Map(), lists: new Map() };
  for (let start = 0, end = 0; start < ir.length; start = end + 1) {
    const isDefinition = ir.startsWith('define ', start);
    end = isDefinition ? ir.indexOf('\n}\n', start) + 2 : ir.indexOf('\n', start);
    if (end < start || (isDefinition && end === 1)) throw new Refusal('its IR is cut short');
    const text = ir.slice(start, end);
    if (/^(?:!\d|%|attributes #)/.test(text)) {
      const equals = text.indexOf(' = ', text.startsWith('%"') ? text.indexOf('"', 2) : 0);
      module.nodes.set(text.slice(text[0] === 'a' ? 'attributes '.length : 0, equals), text.slice(equals + 3));
    } else if (isDefinition || text.startsWith('declare ') || text[0] === '@') {
      const global = text[0] === '@' ? parseVariable(text) : parseFunction(text, isDefinition);
      module.globals.set(global.name, global);
    } else if (text[0] === '!') module.lists.set(text.slice(0, text.indexOf(' ')), [...new Set(text.match(/!\d+/g))]);
    else if (text.startsWith('target ')) module.target.push(text);
    else if (text.startsWith('module asm')) throw new Refusal('it has assembly outside a function');
    else if (!IGNORED.test(text)) throw new Refusal(`its IR has a line of an unknown kind: ${text.slice(0, 60)}`);
  }
  return module;
}

function parseFunction(text: string, isDefined: boolean): Global {
  const { 0: name = '', index = 0 } = GLOBAL_NAME.exec(text) ?? {};
  return { name, kind: 'function', isDefined, traits: text.slice(0, index).trim().split(' ').slice(1), text };
}

function parseVariable(text: string): Global {
  const name = GLOBAL_NAME.exec(text)?.[0] ?? '';
  const traits = /^ = ((?:\S+ )*?(?:global|constant|alias|ifunc)) /.exec(text.slice(name.length))?.[1]?.split(' ');
  if (!traits) throw new Refusal(`its IR has a variable of an unknown kind: ${name}`);
  return { name, kind: 'variable', isDefined: !traits.includes('external'), traits, text };
}

/** Plain text at the even places, and tokens at the odd ones. */
export function tokenize(text: string): string[] {
  return text.replace(INCIDENTAL, '').split(TOKEN);
}

export function isKernel({ traits }: Global): boolean {
  return traits.includes('amdgpu_kernel');
}

export function isLocal({ traits }: Global): boolean {
  return traits.includes('internal') || traits.includes('private');
}

/** Its name is only a number, or one that clang made up and numbered. */
export function isUnnamed({ name, traits }: Global): boolean {
  return traits.includes('private') || /^@\d/.test(name);
}

/** A function's first line. */
export function headerOf({ text }: Global): string {
  const end = text.indexOf('\n');
  return end < 0 ? text : text.slice(0, end);
}

/** A function's attributes, as text. */
export function attributesOf(module: Module, global: Global): string {
  return module.nodes.get(/ (#\d+)/.exec(headerOf(global))?.[1] ?? '') ?? '';
}

/** The qualified name in a mangled one, without its template arguments and parameters. */
export function plainName({ name }: Pick<Global, 'name'>): string {
  const [, nested, mangled] = /^@_Z(N[KV]*)?L?(\d.*)/.exec(name) ?? [];
  const names: string[] = [];
  for (let rest = mangled ?? ''; /^L?\d/.test(rest) && (nested || names.length === 0); ) {
    const [prefix = '', length] = /^L?(\d+)/.exec(rest) ?? [];
    names.push(rest.slice(prefix.length, prefix.length + Number(length)));
    rest = rest.slice(prefix.length + Number(length));
  }
  return names.filter((part) => !part.startsWith('_GLOBAL__N')).join('::') || name.slice(1);
}
