import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Problem, splitResponseFile } from '@offload/api/internal';

/** One entry of a compile database. Its paths are absolute, and its response files are read. */
export interface OldCompile {
  directory: string;
  file: string;
  argv: string[];
  output: string | undefined;
}

export interface Database {
  path: string;
  compiles: OldCompile[];
}

const NAME = 'compile_commands.json';
const WORD = /(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+/gs;
const DEEPEST_NESTING = 8;

/** The one that is named; else the project's own; else the newest in a folder of the project, or in one below `build`. */
export function findDatabase(
  root: string,
  named: string | undefined,
  say: (line: string) => void,
): Database | undefined {
  const isFile = (path: string): boolean => statSync(resolve(root, path), { throwIfNoEntry: false })?.isFile() === true;
  const chosen = named === undefined ? undefined : [named, join(named, NAME)].find(isFile);
  if (named !== undefined && chosen === undefined) throw new Problem(`there is no file ${named}`, { where: '--from' });
  const below = (folder: string): string[] =>
    statSync(join(root, folder), { throwIfNoEntry: false })?.isDirectory()
      ? readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) =>
          entry.isDirectory() ? join(folder, entry.name, NAME) : [],
        )
      : [];
  const age = (path: string): number => -statSync(join(root, path)).mtimeMs;
  const others = (): string[] => [...below('.'), ...below('build')].filter(isFile).sort((a, b) => age(a) - age(b));
  const path = chosen ?? (isFile(NAME) ? NAME : others()[0]);
  if (path === undefined) return undefined;

  const compiles = readDatabase(resolve(root, path), path);
  // One that was copied along with the project would draft a config for the old copy.
  const isHere = ({ file }: OldCompile): boolean =>
    isFile(file) && (chosen !== undefined || realpathSync(file).startsWith(`${realpathSync(root)}/`));
  if (compiles.some(isHere)) return { path, compiles };
  if (chosen !== undefined)
    throw new Problem(`${path} names no source that exists`, { where: '--from', fix: 'Make it anew on this machine.' });
  say(`${path} names no source in this folder, so it is not used.`);
  return undefined;
}

function readDatabase(path: string, shown: string): OldCompile[] {
  const refuse = (fault: string): never => {
    throw new Problem(`${shown} is not a compile database: ${fault}`, {
      fix: 'Make it anew, or remove it to draft from the sources.',
    });
  };
  let entries: unknown;
  try {
    entries = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)));
  } catch (error) {
    if (error instanceof TypeError) refuse('it is not UTF-8');
    if (!(error instanceof SyntaxError)) throw error;
    refuse(error.message);
  }
  if (!Array.isArray(entries)) return refuse('it is not a list');
  return entries.map((entry: Record<string, unknown> | null, index) => {
    const { directory: folder, file, command, arguments: list, output } = entry ?? {};
    const words = list ?? (typeof command === 'string' ? splitCommand(unmangled(command)) : undefined);
    if (typeof folder !== 'string' || typeof file !== 'string')
      return refuse(`entry ${index + 1} lacks its "directory" or its "file"`);
    if (!Array.isArray(words) || words.length === 0 || words.some((word) => typeof word !== 'string'))
      return refuse(`entry ${index + 1} has neither a "command" nor a list of "arguments"`);
    const directory = resolve(dirname(path), folder);
    const argv = withResponseFiles(words, directory);
    const object = argv.includes('-o') ? argv[argv.lastIndexOf('-o') + 1] : output;
    return {
      directory,
      file: resolve(directory, file),
      argv,
      output: typeof object === 'string' ? resolve(directory, object) : undefined,
    };
  });
}

/** CMake leaves its build tool's `$$` in the database. */
function unmangled(command: string): string {
  return command.replaceAll('\\$$', () => '\\$');
}

/** As a shell would, but without expanding anything. */
export function splitCommand(command: string): string[] {
  return (command.match(WORD) ?? []).map((word) =>
    word.replace(
      /\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"/gs,
      (_, escaped?: string, single?: string, double = '') => escaped ?? single ?? double.replace(/\\(["\\$`])/g, '$1'),
    ),
  );
}

/** A file that is gone stays as `@file`. */
export function withResponseFiles(words: readonly string[], directory: string, depth = 0): string[] {
  const isOption = (word: string | undefined): boolean => word === '--options-file' || word === '-optf';
  return words.flatMap((word, index) => {
    const name = isOption(words[index - 1]) ? word : /^(?:@|--options-file=|-optf=)(.+)/s.exec(word)?.[1];
    if (name === undefined) return isOption(word) ? [] : word;
    const path = resolve(directory, name);
    if (depth >= DEEPEST_NESTING || !existsSync(path)) return `@${path}`;
    return withResponseFiles(splitResponseFile(readFileSync(path, 'utf8')), directory, depth + 1);
  });
}
