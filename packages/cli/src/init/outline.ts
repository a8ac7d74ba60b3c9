/** What a source or a header says, as far as that can be told without a preprocessor. */
export interface Outline {
  /** `always`: under no `#if` but its include guard. */
  includes: { name: string; quoted: boolean; always: boolean }[];
  /** Without comments and literals: all of it, and the part under no `#if`. */
  code: string;
  certainCode: string;
  hasMain: boolean;
}

const COMMENT_OR_LITERAL = /\/\/.*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'/g;
const GUARD = /^(?:\s*#\s*pragma.*)*\s*#\s*(?:ifndef\s+|if\s*!\s*defined[\s(]+)(\w+).*\s*#\s*define\s+\1\b/;
const DIRECTIVE = /^[ \t]*#(?:.*\\\r?\n)*.*/gm;
const FUNCTION = /([\w:~]+)\s*\(((?:[^()]|\([^()]*\))*)\)\s*(?:const\s*|noexcept\s*)*$/;
const PRIVATE = /\b(?:static|inline|__forceinline__|template|constexpr)\b/;
const LONGEST_HEAD = 2000;

export function outlineOf(raw: string): Outline {
  const text = raw.replace(COMMENT_OR_LITERAL, (match) => (match.startsWith('/') ? ' ' : match));
  const includes: Outline['includes'] = [];
  const certain: string[] = [];
  let depth = GUARD.test(text) ? -1 : 0;
  for (const line of text.split(/\r\n?|\n/)) {
    const [, quote, name] = /^\s*#\s*include\s*(["<])([^">]+)/.exec(line) ?? [];
    if (name) includes.push({ name, quoted: quote === '"', always: depth <= 0 });
    if (/^\s*#\s*if/.test(line)) depth++;
    else if (/^\s*#\s*endif/.test(line)) depth--;
    else if (depth <= 0) certain.push(line);
  }
  const [code = '', certainCode = ''] = [text, certain.join('\n')].map((part) => part.replace(COMMENT_OR_LITERAL, ' '));
  return { includes, code, certainCode, hasMain: /\b(?:int|auto)\s+main\s*\(/.test(code) };
}

/** The functions that a source gives to the linker, each with its namespace and the count of its parameters. */
export function definitionsIn({ certainCode }: Outline): string[] {
  const code = certainCode.replace(DIRECTIVE, '');
  const found = new Set<string>();
  /** For each open brace: the namespace that it opens, or nothing if what it holds is private. */
  const scopes: (string | undefined)[] = [];
  let start = 0;
  for (const { 0: mark, index } of code.matchAll(/[{};]/g)) {
    const head = code.slice(Math.max(start, index - LONGEST_HEAD), index);
    start = index + 1;
    if (mark === '}') scopes.pop();
    if (mark !== '{') continue;
    const [, name, parameters = ''] = (!scopes.includes(undefined) && !PRIVATE.test(head) && FUNCTION.exec(head)) || [];
    const count = /^\s*(?:void\s*)?$/.test(parameters) ? 0 : parameters.split(',').length;
    if (name && name !== 'main' && !/^[A-Z_\d]+$/.test(name)) found.add(`${scopes.join('')}${name}/${count}`);
    scopes.push(/\bextern\s*$/.test(head) ? '' : /\bnamespace\s+([\w:]+)\s*$/.exec(head)?.[1]?.concat('::'));
  }
  return [...found];
}
