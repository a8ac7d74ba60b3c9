import { lstatSync, readlinkSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { Problem } from '@offload/core';
import type { Settings } from '@offload/plugin';
import { keyPath } from '../config/key-path.ts';
import type { Project } from '../targets/project.ts';
import type { PlannedTarget } from '../targets/target.ts';
import { pcFile } from './pc-file.ts';
import { type Header, publicFiles, withIncluded } from './public-headers.ts';

/** One file of an installation. `path` starts at the prefix. */
export type Entry = { path: string; target: string } & (
  | { from: string; executable: boolean }
  | { link: string }
  | { text: string }
);

const DESCRIBED = ['static', 'shared', 'headers'];

/** All that installing a built project puts below the prefix. */
export async function listFiles(project: Project, destination: string): Promise<Entry[]> {
  const { config, file, reader, outDirs } = project.context;
  const byName = new Map(project.targets.map((target) => [target.name, target]));
  const skipped = [...outDirs, destination].map((folder) => resolve(reader.root, folder));
  const entries: Entry[] = [];
  for (const target of project.targets) {
    const { name, kind } = target;
    const own = config.targets[name];
    if (own?.install !== true) continue;
    const headersOf = (layers: readonly Settings[]): Header[] =>
      publicFiles(
        layers.flatMap((layer) => layer.includes ?? []),
        reader.root,
        skipped,
      );
    const mine = headersOf([own.public ?? {}]);
    const inherited = headersOf(
      DESCRIBED.includes(kind) ? target.handedOn.settings.filter((layer) => layer !== own.public) : [],
    );
    // A library without headers of its own is declared in those of its deps.
    const first = [mine, inherited]
      .map((files) => files.filter((file) => file.isEvident))
      .find(({ length }) => length > 0);
    const headers = withIncluded(first ?? [], [...inherited, ...mine]);
    if (kind === 'command' && headers.length === 0)
      throw new Problem(`${name} has no public header, and nothing else of a command is installed`, {
        where: `${file}: ${keyPath(['targets', name, 'install'])}`,
        fix: 'Name the folder of its headers in `public.includes`, or remove `install`.',
      });
    entries.push(
      ...headers.map(({ from, path }) => ({ target: name, path: `include/${path}`, from, executable: false })),
    );
    for (const needed of withLibraries(target, config.targets, byName)) entries.push(...outputsOf(needed, reader.root));
    if (DESCRIBED.includes(kind))
      entries.push({ target: name, path: `lib/pkgconfig/${name}.pc`, text: await pcFile(target, project) });
  }
  return entries;
}

/** A target, and the libraries without which it could be neither loaded nor linked, whether they have `install` or not. */
function withLibraries(
  target: PlannedTarget,
  configs: Project['context']['config']['targets'],
  byName: ReadonlyMap<string, PlannedTarget>,
): PlannedTarget[] {
  const isLibrary = DESCRIBED.includes(target.kind);
  const handing = isLibrary ? [target] : (configs[target.name]?.deps ?? []).flatMap((dep) => byName.get(dep) ?? []);
  const libraries = handing.flatMap(({ handedOn }) => handedOn.libraries).filter(({ shared }) => shared || isLibrary);
  return [...new Set([target, ...libraries.flatMap((library) => byName.get(library.target) ?? [])])];
}

function outputsOf({ name: target, kind, outputs }: PlannedTarget, root: string): Entry[] {
  if (kind === 'command') return [];
  return outputs.map((output) => {
    const from = resolve(root, output);
    const path = `${kind === 'executable' ? 'bin' : 'lib'}/${basename(output)}`;
    const link = lstatSync(from).isSymbolicLink() ? readlinkSync(from) : undefined;
    if (link !== undefined && outputs.some((other) => basename(other) === link)) return { target, path, link };
    return { target, path, from, executable: (statSync(from).mode & 0o100) !== 0 };
  });
}
