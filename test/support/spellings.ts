/** What the spellings need, at the top of a source. */
export const MACROS = `#define TEXT(x) #x
#define QUOTED(x) TEXT(x)
#define PASTE(a, b) a##b
`;

/** A pasted name has a macro of its own, or a probe of a plain one would make its source always run. */
const macro = (name, value) => `#undef ${name}\n#define ${name} ${value}\n`;
/** After this, the header's name is nowhere in the text. */
function pasted(header) {
  const name = header.slice(1, -1).replace(/(\w)(\w*)\.h$/, 'PASTE($1,$2).h');
  return header.startsWith('<') ? `<${name}>` : `QUOTED(${name})`;
}
const split = (word) => `${word.slice(0, 3)}\\\n${word.slice(3)}`;

/** Ways to write a directive, given its `word` and a `header` with its quotes or brackets. */
export const INCLUDES = {
  plain: (word, header) => `#${word} ${header}\n`,
  tight: (word, header) => `\t# ${word}${header}// why\n`,
  comment: (word, header) => `#${word} /* why */ ${header}\n`,
  'comments around the hash': (word, header) => `/* a\n */ # /* b\n */ ${word} ${header}\n`,
  'continued line': (word, header) => `#${word} \\\n ${header}\n`,
  'continued words': (word, header) => `#${split(word)} ${split(header)}\n`,
  digraph: (word, header) => `%:${word} ${header}\n`,
  macro: (word, header) => `${macro('HEADER', header)}#${word} HEADER\n`,
  pasting: (word, header) => `${macro('PASTED', pasted(header))}#${word} PASTED\n`,
};

/** The same for the `#if` of a `__has_include` or its kin. The word itself is never pasted: docs/cache.md has that limit. */
export const PROBES = {
  plain: (word, header) => `#if ${word}(${header})\n`,
  comment: (word, header) => `#if ${word} /* a */ ( /* b\n */ ${header})\n`,
  'continued line': (word, header) => `#if ${word} \\\n (${header})\n`,
  'continued words': (word, header) => `#if ${split(word)}(${split(header)})\n`,
  digraph: (word, header) => `%:if ${word}(${header})\n`,
  macro: (word, header) => `${macro('HEADER', header)}#if ${word}(HEADER)\n`,
  wrapped: (word, header) => `#undef HAS\n#define HAS(x) ${word}(x)\n#if HAS(${header})\n`,
  pasting: (word, header) => `${macro('PASTED', pasted(header))}#if ${word}(PASTED)\n`,
};
