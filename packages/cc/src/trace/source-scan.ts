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
  lookups: Lookup[];
  /** It includes or probes for a name that comes out of a macro. */
  computes: boolean;
  usesClock: boolean;
  usesArchList: boolean;
  /** The files that inline assembly reads. `null` is a computed name, or an `.include`, which may read others. */
  assembled: (string | null)[];
}

const NAME = String.raw`(?:"([^"\n]+)"|<([^>\n]+)>|\w)`;
const DIRECTIVE = new RegExp(String.raw`#[ \t]*(include_next|include|import|embed)\b[ \t]*${NAME}`, 'g');
const PROBE = new RegExp(String.raw`has_(include_next|include|embed)\s*\([\s\\]*${NAME}`, 'gi');
/** In a condition, a macro that is given a header's name can only be a wrapper of `__has_include`. */
const WRAPPED_PROBE = /\([ \t]*()(?:"([^"\n]+)"|<([^>\s]+)>)[ \t]*\)(?<=#[ \t]*(?:el)?if\b.*)/g;
const CLOCK = /\b__(?:DATE|TIME|TIMESTAMP)__\b/;
const ASSEMBLED = /\.incbin\b(?:\s*\\"([^"\\]+)\\"|\s*"([^"\s\\]+)")?|\.include\s*\\?"/g;
const COMMENT_OR_LITERAL = /\/\/(?:\\\r?\n|.)*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'/g;

export function scanSource(text: string): Scan {
  const scan: Scan = { lookups: [], computes: false, usesClock: false, usesArchList: false, assembled: [] };
  for (const [pattern, kind] of [
    [DIRECTIVE, 'include'],
    [PROBE, 'probe'],
    [WRAPPED_PROBE, 'probe'],
  ] as const) {
    for (const [, verb = '', quoted, angled] of text.matchAll(pattern)) {
      const name = quoted ?? angled;
      if (name === undefined) scan.computes = true;
      else
        scan.lookups.push({
          name,
          kind,
          quoted: quoted !== undefined,
          next: /next/i.test(verb),
          embed: /embed/i.test(verb),
        });
    }
  }
  scan.usesArchList = text.includes('__CUDA_ARCH_LIST__');
  scan.usesClock = CLOCK.test(text) && CLOCK.test(withoutComments(text, false));
  if (text.includes('.inc')) {
    scan.assembled = [...withoutComments(text, true).matchAll(ASSEMBLED)].map(
      (match) => match.slice(1).find(Boolean) ?? null,
    );
  }
  return scan;
}

/** Whatever looks like a header's name on a directive's line: the names that a macro could stand for. */
export function headerNamesIn(text: string): string[] {
  const directives = text.replace(/\\\r?\n/g, '').match(/^[ \t]*#[ \t]*(?:define|if|elif).*/gm) ?? [];
  return directives.flatMap((line) => line.match(/[\w+-][\w./+-]*\.\w+|(?<=[<"])[\w/+-]+(?=[>"])/g) ?? []);
}

function withoutComments(text: string, keepLiterals: boolean): string {
  // A raw string may hold anything, so with one about, nothing is taken for a comment.
  if (/\bR"/.test(text)) return text;
  return text.replace(COMMENT_OR_LITERAL, (match) => (keepLiterals && !match.startsWith('/') ? match : ' '));
}
