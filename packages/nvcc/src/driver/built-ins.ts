import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, relative } from 'node:path';
import { formatDepfile } from '@offload/cc';
import type { Plan } from '@offload/plugin';

export const RENAME_STUB = 'nvcc-rename-stub';
export const UNPLACE = 'nvcc-unplace';
export const LIST_SOURCES = 'nvcc-list-sources';

/** Generated files hold the user's text, in any encoding. This one keeps every byte. */
export function editFile(from: string, to: string, edit: (text: string) => string): undefined {
  writeFileSync(to, edit(readFileSync(from, 'latin1')), 'latin1');
}

/** A name as it stands in text that `editFile` has read. */
export function asBytes(name: string): string {
  return Buffer.from(name).toString('latin1');
}

export const stepBuiltIns: NonNullable<Plan['builtIns']> = {
  /** A stub's line markers hold its own name. */
  [RENAME_STUB]([from = '', to = '']) {
    const [old, name] = [from, to].map((path) => asBytes(`"${basename(path)}"`)) as [string, string];
    // This keeps the scratch folder out of the name that debug information has for it.
    const top = `#line 1 ${asBytes(JSON.stringify(basename(to)))}\n`;
    return editFile(from, to, (text) => top + text.replaceAll(old, () => name));
  },

  /** Takes the scratch folder off a stub's name for itself. */
  [UNPLACE]: ([stub = ''], root) =>
    editFile(stub, stub, (text) =>
      [dirname(stub), relative(root, dirname(stub))].reduce(
        (rest, folder) => rest.replaceAll(asBytes(`"${folder}/`), '"'),
        text,
      ),
    ),

  /** Writes a depfile of the sources that some PTX names. */
  [LIST_SOURCES]([ptx = '', depfile = '']) {
    const paths = [...readFileSync(ptx, 'utf8').matchAll(/^\s*\.file\s+\d+\s+"((?:[^"\\\n]|\\.)*)"/gm)].map(
      ([, path = '']) =>
        // LLVM escapes a quote, a backslash, and each byte outside ASCII.
        Buffer.from(
          path.replace(/\\(?:([0-7]{3})|(.))/g, (_, octal?: string, char = '') =>
            octal ? String.fromCharCode(Number.parseInt(octal, 8)) : char,
          ),
          'latin1',
        ).toString(),
    );
    writeFileSync(depfile, formatDepfile(['x'], paths, false));
    return undefined;
  },
};
