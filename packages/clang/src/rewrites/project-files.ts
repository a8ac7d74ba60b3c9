import { dirname, normalize } from 'node:path';
import { type IncludePath, isWithin, lookUp } from '@offload/cc';
import { digestOf, type Reader } from '@offload/plugin';

/** A file of the project, by its text alone. */
export interface ProjectFile {
  bytes: number;
  /** It may hold a `#pragma GCC diagnostic`. */
  mentionsDiagnostic: boolean;
  /** The files that it may include, the toolchain's too. */
  includes: string[];
}

type Scanned = Omit<ProjectFile, 'includes'> & { fact: string; names: { name: string; quoted: boolean }[] };

const INCLUDE = /#[ \t]*(?:include|include_next|import)[ \t]*(["<])([^">\r\n]+)/g;

/** The sources of a project mostly share their headers. */
const scanned = new Map<string, Scanned>();

/** Some files, and the project's headers that they may read. It ignores `#if`, so it may find too many. */
export function projectFiles(
  starts: readonly string[],
  search: IncludePath,
  builtIn: readonly string[],
  reader: Reader,
): Map<string, ProjectFile> {
  const files = new Map<string, ProjectFile>();
  const reached = new Set(starts);
  for (const path of reached) {
    const { names, ...file } = scan(path, reader);
    const includes = names.flatMap(
      ({ name, quoted }) =>
        lookUp(name, [...(quoted ? [dirname(path), ...search.quoted] : []), ...search.angled], reader) ?? [],
    );
    files.set(path, {
      ...file,
      includes: includes.map((found) => (isWithin(found, builtIn) ? found : normalize(found))),
    });
    // Normalised, or headers that include each other through `..` would have no end of names.
    for (const found of includes) if (!isWithin(found, builtIn)) reached.add(normalize(found));
  }
  return files;
}

function scan(path: string, reader: Reader): Scanned {
  const fact = reader.fact(path);
  const known = scanned.get(path);
  if (known?.fact === fact) return known;
  const text = reader.text(path) ?? '';
  const file = {
    fact,
    names: [...text.matchAll(INCLUDE)].map(([, open, name = '']) => ({ name, quoted: open === '"' })),
    bytes: text.length,
    mentionsDiagnostic: text.includes('diagnostic'),
  };
  // The text is read after the fact was taken, and may be newer.
  if (digestOf(text) === fact) scanned.set(path, file);
  return file;
}
