// The preprocessor's grammar, as far as it takes to find every directive. No state is carried from one match to the
// next, so a raw string or an odd quote can add a false match, but can't hide a true one.

const COMMENT = String.raw`/\*[^*]*\*+(?:[^/*][^*]*\*+)*/`;
export const HASH = '(?:#|%:)';
/** Compilers take form feeds, NULs and Unicode's spaces for blanks too. */
export const BLANK = String.raw`(?:[^!-~\r\n]|${COMMENT})*`;

const SPLICE = /\\[ \t\f\v]*(?:\r\n|\n\r|\r|\n)/g;
const MACRO_DIRECTIVE = new RegExp(String.raw`${HASH}${BLANK}(?=(?:define|if|elif)\b)`, 'g');
/** A header's name, a literal, a comment, or any other character of a line. */
const PIECE = new RegExp(
  String.raw`\([ \t]*<[^>\s]+>|"(?:\\.|[^"\\\r\n])*"|'(?:\\.|[^'\\\r\n])'|(${COMMENT}|//[^\r\n]*)|[^\r\n]`,
  'y',
);

/** The text with its continued lines joined. Whether trigraphs count depends on flags, so it holds both readings. */
export function joinLines(text: string): string {
  const joined = text.replace(SPLICE, '');
  if (!/\?\?[=/]/.test(text)) return joined;
  return `${joined}\n${text.replaceAll('??=', '#').replaceAll('??/', '\\').replace(SPLICE, '')}`;
}

/** The `#if`, `#elif` and `#define` lines that hold a word, each without its `#` and its comments. */
export function directivesWith(text: string, word: string): string[] {
  const pattern = new RegExp(String.raw`(?<![\w$])${word}(?![\w$])`);
  if (!pattern.test(text)) return [];
  return [...text.matchAll(MACRO_DIRECTIVE)]
    .map((match) => lineAt(text, match.index + match[0].length))
    .filter((line) => pattern.test(line));
}

function lineAt(text: string, start: number): string {
  let line = '';
  PIECE.lastIndex = start;
  for (let piece = PIECE.exec(text); piece; piece = PIECE.exec(text)) line += piece[1] ? ' ' : piece[0];
  return line;
}
