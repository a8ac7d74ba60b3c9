import { type LibraryFlags, type LibraryRequest, Problem, type Reader, suggest } from '@offload/plugin';

/** An SDK, as far as `libraries` needs it. */
export interface SdkLayout {
  title: string;
  /** What C and C++ need to call its runtime. */
  runtime: LibraryFlags;
  libraryFolders: readonly string[];
  includeFolders: readonly string[];
  /** Its libraries that are a folder of headers and nothing else. */
  headerOnly: readonly string[];
}

/** Where a distribution's packages put an SDK's libraries. */
export function systemLibraryFolders(reader: Reader): string[] {
  const multiarch = reader.list('/usr/lib').flatMap((name) => (name.includes('-linux-') ? `/usr/lib/${name}` : []));
  return [...multiarch, '/usr/lib64', '/usr/lib'];
}

export function findSdkLibrary(
  sdk: SdkLayout,
  { name, where, toolchain }: LibraryRequest,
  reader: Reader,
): LibraryFlags {
  if (name === '') return toolchain ? { compile: [], link: [] } : sdk.runtime;
  const isHeaders = sdk.headerOnly.includes(name);
  // A stub stands in for a library that only the GPU's driver brings.
  const stubs = sdk.libraryFolders.map((folder) => `${folder}/stubs`);
  const folders = isHeaders ? sdk.includeFolders : [...sdk.libraryFolders, ...stubs];
  const wanted = isHeaders ? [name] : [`lib${name}.so`, `lib${name}.a`];
  for (const folder of folders) {
    const file = wanted.find((file) => reader.list(folder).includes(file));
    if (file === undefined) continue;
    if (isHeaders) return { compile: [], link: [] };
    // As a folder to search, the stubs would hide the real libraries.
    if (stubs.includes(folder)) return { compile: [], link: [`${folder}/${file}`] };
    return {
      compile: [],
      link: [...(systemLibraryFolders(reader).includes(folder) ? [] : [`-L${folder}`]), `-l${name}`],
    };
  }
  const known = folders
    .flatMap((folder) => reader.list(folder))
    .flatMap((file) => /^lib(.+)\.(?:so|a)$/.exec(file)?.[1] ?? []);
  const guess = suggest(name, known);
  throw new Problem(
    `${sdk.title} has no library "${name}": there is no ${wanted.join(' or ')} in ${folders.join(', ')}`,
    {
      where,
      fix: guess.startsWith('Did') ? guess : "Install that library's development files into the SDK.",
    },
  );
}
