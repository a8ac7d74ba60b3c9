import { BLANK, directivesWith, HASH, joinLines } from './directives.ts';

/** A place where a file asks for another by name. */
export interface Lookup {
  name: string;
  quoted: boolean;
  /** `probe` is `__has_include` and its kin, whose answer matters even when it is no. */
  kind: 'include' | 'probe';
  /** It goes on past the first match, as `#include_next` does. */
  next: boolean;
  embed: boolean;
}

/** What a depfile doesn't tell about a file. It ignores `#if`, so it may find too much but not too little. */
export interface Scan {
  includes: Lookup[];
  /** It includes a name that comes out of a macro. */
  computes: boolean;
  /** Its directives that mention `__has_include` or its kin. */
  probes: string[];
  /** It may be included only once, so the compiler must tell it from other files. */
  once: boolean;
  usesClock: boolean;
  usesArchList: boolean;
  /** The files that inline assembly reads. `null` is a computed name, or an `.include`, which may read others. */
  assembled: (string | null)[];
}

const INCLUDE = String.raw`(include_next|include|import|embed)\b${BLANK}(?:"([^"\r\n]+)"|<([^>\r\n]+)>)?`;
const DIRECTIVE = new RegExp(`${HASH}(?=${BLANK}${INCLUDE})`, 'g');
const CLOCK = /\b__(?:DATE|TIME|TIMESTAMP)__\b/;
const ASSEMBLED = /\.incbin\b(?:\s*\\"([^"\\]+)\\"|\s*"([^"\s\\]+)")?|\.include(?:\s|\\t)*\\?"/gi;
const COMMENT_OR_LITERAL = /\/\/(?:\\\r?\n|.)*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'/g;

export function scanSource(raw: string): Scan {
  const text = joinLines(raw);
  const scan: Scan = {
    includes: [],
    computes: false,
    probes: directivesWith(text, '__has_(?:include|include_next|embed)'),
    once: /\bonce\b|\bimport\b/.test(text),
    usesClock: CLOCK.test(text) && CLOCK.test(withoutComments(text, false)),
    usesArchList: text.includes('__CUDA_ARCH_LIST__'),
    assembled: [],
  };
  for (const [, verb = '', quoted, angled] of text.matchAll(DIRECTIVE)) {
    const name = quoted ?? angled;
    if (name === undefined) scan.computes = true;
    else
      scan.includes.push({
        name,
        kind: 'include',
        quoted: !angled,
        next: verb.endsWith('next'),
        embed: verb === 'embed',
      });
  }
  if (/\basm|__asm/.test(text) || /\.inc(?:bin|lude)/i.test(text)) {
    // Adjacent string literals are one.
    const code = withoutComments(text, true).replace(/(?<=[^\\\s(,])"\s*"(?=[^\s),])/g, '');
    scan.assembled = [...code.matchAll(ASSEMBLED)].map((match) => match.slice(1).find(Boolean) ?? null);
  }
  return scan;
}

function withoutComments(text: string, keepLiterals: boolean): string {
  // A raw string may hold anything, so with one about, nothing is taken for a comment.
  if (/\bR"/.test(text)) return text;
  return text.replace(COMMENT_OR_LITERAL, (match) => (keepLiterals && !match.startsWith('/') ? match : ' '));
}
