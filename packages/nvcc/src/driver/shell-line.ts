/** A quoted string, an escaped character, or a run of characters that mean nothing to a shell. */
const PIECE = /'([^']*)'|"((?:[^"\\$`]|\\[^\n])*)"|\\([^\n])|([^\s'"\\$`|&;<>(){}*?[]+)/y;
const BLANKS = /[ \t]*/y;

/** Splits a line as `sh` would. Nothing if a shell would do more with it than take its quotes off. */
export function splitShellLine(line: string): string[] | undefined {
  const words: string[] = [];
  let position = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = position;
    const match = pattern.exec(line);
    if (match) position = pattern.lastIndex;
    return match;
  };
  for (take(BLANKS); position < line.length; take(BLANKS)) {
    const start = position;
    let word = '';
    for (let piece = take(PIECE); piece; piece = take(PIECE)) {
      const [, single, double, escaped, bare] = piece;
      word += single ?? double?.replace(/\\(["\\$`])/g, '$1') ?? escaped ?? bare;
    }
    if (position === start || /[#~]/.test(line.charAt(start))) return undefined;
    words.push(word);
  }
  return words;
}
