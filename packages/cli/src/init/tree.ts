import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { grouped, languageByName } from './draft.ts';
import { type Outline, outlineOf } from './outline.ts';

const HEADER = /\.(?:h|hh|hpp|hxx|cuh|inc|inl|ipp|tcc)$/;
const NOT_SOURCES = /^(?:\..*|node_modules|build|CMakeFiles)$/;
const STANDARD_HEADER =
  /^(?:assert|complex|ctype|endian|errno|features|fenv|float|limits|locale|malloc|math|memory|pthread|sched|signal|std(?:arg|bool|def|int|io|lib)|strings?|time|unistd|wchar)\.h$/;

/** All that a source takes in. */
export interface Reach {
  /** The source, and all of the project's headers that it may include. */
  files: string[];
  /** Those of them that it includes under no `#if`. */
  certain: Outline[];
  /** What those include from outside the project, likewise. */
  external: string[];
  /** The folders that make its includes find their headers, where the including file's own does not. */
  folders: string[];
}

/** The sources and headers below a folder. */
export class Tree {
  readonly root: string;
  readonly sources: string[];
  readonly #headers: Map<string, string[]>;
  readonly #outlines = new Map<string, Outline>();

  constructor(root: string) {
    this.root = root;
    const files = walk(root, '.').sort();
    this.sources = files.filter(languageByName);
    this.#headers = grouped(
      files.filter((path) => HEADER.test(path) || languageByName(path)),
      (path) => basename(path),
    );
  }

  outline(path: string): Outline {
    const outline =
      this.#outlines.get(path) ?? outlineOf(new TextDecoder().decode(readFileSync(resolve(this.root, path))));
    this.#outlines.set(path, outline);
    return outline;
  }

  holdsHeaders(folder: string): boolean {
    const path = resolve(this.root, folder);
    return (
      statSync(path, { throwIfNoEntry: false })?.isDirectory() === true &&
      readdirSync(path).some((name) => HEADER.test(name))
    );
  }

  /** Whether a folder on the search path would hide a standard header. */
  hidesStandardHeader(folder: string): boolean {
    return readdirSync(resolve(this.root, folder)).some((name) => STANDARD_HEADER.test(name));
  }

  /** Follows a source's includes. Of several headers with one name, `pick` takes one or none. */
  reach(source: string, pick: (headers: string[]) => string | undefined = () => undefined): Reach {
    const [external, folders] = [new Set<string>(), new Set<string>()];
    const files = new Map<string, boolean>();
    const visit = (path: string, isCertain: boolean): void => {
      if (files.get(path) || files.get(path) === isCertain) return;
      files.set(path, isCertain);
      for (const { name, quoted, always } of this.outline(path).includes) {
        const named = quoted || !STANDARD_HEADER.test(name) ? (this.#headers.get(basename(name)) ?? []) : [];
        const beside = quoted ? named.find((header) => header === join(dirname(path), name)) : undefined;
        const matches = named.filter((header) => `/${header}`.endsWith(`/${name}`));
        const header = beside ?? (matches.length > 1 ? pick(matches) : matches[0]);
        if (header && !beside) folders.add(join(header.slice(0, -name.length), '.'));
        if (header) visit(header, isCertain && always);
        else if (matches.length === 0 && isCertain && always) external.add(name);
      }
    };
    visit(source, true);
    const certain = [...files].flatMap(([path, isCertain]) => (isCertain ? this.outline(path) : []));
    return { files: [...files.keys()], certain, external: [...external], folders: [...folders] };
  }
}

function walk(root: string, folder: string): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (NOT_SOURCES.test(entry.name)) return [];
    if (!entry.isDirectory()) return statSync(join(root, path), { throwIfNoEntry: false })?.isFile() ? path : [];
    // Another tool's output folder, whatever it is called.
    return ['CMakeCache.txt', 'meson-info'].some((mark) => existsSync(join(root, path, mark))) ? [] : walk(root, path);
  });
}
