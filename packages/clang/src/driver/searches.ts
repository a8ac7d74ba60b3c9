// The driver's searches for programs and for a link's files. Each notes names, not a folder's listing, because the
// folders of the PATH and of a project change for reasons of their own.
import { realpathSync } from 'node:fs';
import { basename, delimiter, dirname } from 'node:path';
import { findFlag, type JobEnv, lastValue, libraryFoldersOf, lookUp, noteMiss } from '@offload/cc';
import { findProgram, type Reader, under } from '@offload/plugin';
import type { JobList } from './job-list.ts';

const START_FILE = /\/\w*crt\w*\.o$/;

/** A tool whose name starts with the target's triple, anywhere on the PATH, comes before clang's own. */
export function noteToolSearch(args: readonly string[], env: JobEnv, list: JobList, reader: Reader): void {
  const triples = [list.target, lastValue(args, '--target') ?? lastValue(args, '-target')].filter(Boolean);
  const wrapped = list.commands.flatMap((line) => lastValue(line, '--linker-path') ?? []).map((linker) => [linker]);
  for (const [tool = '', mode] of [...list.commands, ...wrapped]) {
    const name = basename(tool);
    if (dirname(tool) !== list.installedDir) findProgram(name, env.PATH, reader);
    if (mode?.startsWith('-cc1')) continue;
    // The options for `lld` depend on which linker the driver would use otherwise.
    for (const sought of name === 'lld' ? [name, 'ld.lld'] : [name])
      for (const triple of triples) findProgram(`${triple}-${sought}`, env.PATH, reader);
  }
}

/** Unless it is told, the driver first tries the CUDA toolkit around the `ptxas` on the PATH. */
export function noteToolkitSearch(args: readonly string[], env: JobEnv, list: JobList, reader: Reader): void {
  if (lastValue(args, '--cuda-path') || !findFlag([list.target, ...list.commands.flat()], /^nvptx/)) return;
  const ptxas = findProgram('ptxas', env.PATH, reader);
  if (ptxas) reader.depend(`${dirname(dirname(realpathSync(under(reader.root, ptxas))))}/nvvm/libdevice`);
}

/** The driver looks for `crt1.o` and its kin in the folders that it adds to a link. */
export function noteStartFiles(args: readonly string[], list: JobList, reader: Reader): void {
  const given = libraryFoldersOf(args);
  for (const line of list.commands) {
    const files = line.filter((arg) => START_FILE.test(arg) && !args.includes(arg));
    if (files.length === 0) continue;
    const folders = libraryFoldersOf(line).filter((folder) => !given.includes(folder));
    for (const file of files) lookUp(basename(file), folders, reader);
    // Debian's clang adds its own library folder if this is there.
    reader.depend(`${list.installedDir}/../lib/libc++.so`);
  }
}

/** For each library of a HIP device link, the driver looks for device code under many names. */
export function noteDeviceLibraries(args: readonly string[], env: JobEnv, list: JobList, reader: Reader): void {
  const processors = list.commands.flat().flatMap((arg) => /^-plugin-opt=mcpu=(gfx.*)/.exec(arg)?.[1] ?? []);
  const targets = [...processors, ...args.flatMap((arg) => /^--offload-arch=(.*)/.exec(arg)?.[1]?.split(',') ?? [])];
  const suffixes = processors.length > 0 ? ['', '-amdgcn', ...new Set(targets.map((id) => `-amdgcn-${id}`))] : [];
  const folders = [...(env.LIBRARY_PATH?.split(delimiter).filter(Boolean) ?? []), ...libraryFoldersOf(args)];
  const libraries = args.flatMap((arg, index) => (args[index - 1] === '-l' ? arg : (/^-l(.+)/s.exec(arg)?.[1] ?? [])));
  // It also tries a library's bare name as an input.
  reader.depend(...libraries);

  const archives = libraries.map((name) => (name.startsWith(':') ? name.slice(1) : `lib${name}.a`));
  // Since clang 16, the `-l` stays in these names.
  const stems = libraries.map((name) => ((list.version ?? 0) < 16 ? name : `-l${name}`));
  const bitcode = [...stems, ...args.filter((arg) => /^[^-].*\.a$/s.test(arg))].flatMap((stem) =>
    suffixes.flatMap((suffix) => [`libbc-${stem}${suffix}.a`, `lib${stem}${suffix}.bc`]),
  );
  for (const folder of folders) {
    for (const name of [...archives, ...bitcode]) {
      noteMiss(folder, name, reader);
      noteMiss(folder, `libdevice/${name}`, reader);
    }
  }
}
