import type { Reader } from '@offload/plugin';
import { joinLines } from './directives.ts';
import { lookUp } from './include-path.ts';

/** With its name, if that is plain text. A backslash starts an escape or a macro's parameter. */
const DIRECTIVE = /\.(include|incbin)\b(?:[ \t]*"([^"\\\n]+)")?/gi;
/** With these a macro's parameter needs no backslash, and a directive's name may come out of one. */
const COMPUTED = /\.(?:altmacro|mri)\b|(?:^|[\s;:])\.\\\w/im;

/**
 * Notes each file that `.include` and `.incbin` may have read, and each place where one could appear. Comments and
 * conditions are ignored, so it may find too much. `unknown` says why it can't name them all.
 */
export function traceAssembler(
  read: readonly string[],
  args: readonly string[],
  folders: readonly string[],
  reader: Reader,
): { inputs: string[]; unknown: string | undefined } {
  let unknown: string | undefined;
  const files = new Set(read);
  const inputs = new Set<string>();
  const scan = (file: string, text: string): void => {
    const directives = [...joinLines(text).matchAll(DIRECTIVE)];
    if (COMPUTED.test(text)) unknown ??= `${file} has macros that may read any file`;
    for (const [, verb = '', name] of directives) {
      if (name === undefined || name.includes('\uFFFD')) {
        unknown ??= `${file} has an .${verb} of a file that we can't name`;
        continue;
      }
      for (const folder of new Set(folders)) {
        const path = lookUp(name, [folder], reader);
        if (path === undefined) continue;
        reader.depend(path);
        inputs.add(path);
        if (verb.toLowerCase() === 'include') files.add(path);
      }
      if (/^\/(?:dev|proc)\//.test(name)) unknown ??= `${file} reads ${name}, which is not a file`;
    }
  };
  scan('a macro', args.filter((arg, index) => arg.startsWith('-D') || args[index - 1] === '-D').join('\n'));
  for (const file of files) scan(file, reader.text(file) ?? '');
  return { inputs: [...inputs], unknown };
}
