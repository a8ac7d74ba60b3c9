import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Problem } from '@offload/api/internal';

/** What to append to the project's .gitignore so that it covers a folder; nothing if it has a rule for that. */
export function lineToIgnore(root: string, folder: string): string | undefined {
  const path = join(root, '.gitignore');
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) throw new Problem('.gitignore is not a file', { where: root, fix: 'Remove it.' });
  const text = stats ? new TextDecoder().decode(readFileSync(path)) : '';
  if (text.includes('\0'))
    throw new Problem(".gitignore is not UTF-8, so git can't read it", { where: root, fix: 'Save it as UTF-8.' });
  // A rule that starts with `!` is the user's choice too.
  const rule = new RegExp(String.raw`^!?(?:/|\*\*/)?\*?${folder}\*?(?:/\*{0,2})? *\r?$`);
  if (text.split('\n').some((line) => rule.test(line))) return undefined;
  const end = text.includes('\r\n') ? '\r\n' : '\n';
  return `${text === '' || text.endsWith('\n') ? '' : end}/${folder}/${end}`;
}
