import { dirname } from 'node:path';
import type { Arg, Reader } from '@offload/plugin';
import { valuesOf } from '../command/args.ts';
import { type IncludePath, isWithin, lookUp, noteMiss } from './include-path.ts';
import { scanSource } from './source-scan.ts';

/**
 * Notes the files whose change could mend a failed compile. After a missing header there is no depfile, so this
 * follows the includes of the project's files itself.
 */
export function exploreCompile(
  start: readonly string[],
  args: readonly Arg[],
  search: IncludePath,
  reader: Reader,
): void {
  const forced = valuesOf(args, '-include').flatMap(
    (name) => lookUp(name, ['.', ...search.quoted, ...search.angled], reader) ?? [],
  );
  const reached = new Set([...start, ...forced]);
  for (const path of reached) {
    if (isWithin(path, search.system)) reader.depend(path);
    else {
      const { includes, probes } = scanSource(reader.text(path) ?? '');
      const probed = probes.flatMap((line) => line.match(/(?<=["<])[^"<>\s]+(?=[">])/g) ?? []);
      for (const { name, quoted } of [...includes, ...probed.map((name) => ({ name, quoted: true }))]) {
        const found = lookUp(name, [...(quoted ? [dirname(path), ...search.quoted] : []), ...search.angled], reader);
        if (found !== undefined) reached.add(found);
      }
    }
  }
}

/** The same for a link: every place where one of its libraries is, or could be. */
export function exploreLink(args: readonly Arg[], folders: readonly string[], reader: Reader): void {
  const names = args.flatMap((arg) => (typeof arg === 'string' && /^-l(.+)/.exec(arg)?.[1]) || []);
  for (const name of new Set([...names, ...valuesOf(args, '-l')])) {
    for (const folder of folders) for (const kind of ['so', 'a']) noteMiss(folder, `lib${name}.${kind}`, reader);
  }
}
