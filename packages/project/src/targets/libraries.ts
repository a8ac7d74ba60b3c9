import { Problem } from '@offload/core';
import { type LibraryFlags, type Platform, type Settings, suggest } from '@offload/plugin';
import type { Config } from '../config/config.ts';
import { keyPath } from '../config/key-path.ts';
import { compileFlags } from '../config/settings.ts';
import type { Runtime } from './inheritance.ts';
import type { Toolchains } from './toolchains.ts';

/** Who asks for libraries. */
export interface LibraryUser {
  project: { config: Config; file: string; platforms: readonly Platform[]; toolchains: Toolchains };
  root: string;
  /** All its settings, whose flags may choose an SDK. */
  layers: readonly Settings[];
  runtimes: readonly Runtime[];
}

/** The entries of `libraries`. Those of later layers come first, since they may use the more general ones. */
export function libraryNames(layers: readonly Settings[]): string[] {
  const names = layers.toReversed().flatMap((layer) => layer.libraries ?? []);
  return [...new Set(names.reverse())].reverse();
}

/** The platform whose SDK an entry names, if it names one. */
export function sdkOf(entry: string, platforms: readonly Platform[]): Platform | undefined {
  return platforms.find(({ name, archs, library }) => archs && library && entry.split(':', 1)[0] === name);
}

/** What some entries of `libraries` add to a compile and to a link. */
export async function findLibraries(entries: readonly string[], user: LibraryUser): Promise<LibraryFlags> {
  const { platforms, toolchains } = user.project;
  // An SDK's library brings its runtime, which the link wants after all of them.
  const runtimes = entries.flatMap((entry) => sdkOf(entry, platforms)?.name ?? []);
  const found: LibraryFlags[] = [];
  for (const entry of [...entries.filter((entry) => !runtimes.includes(entry)), ...new Set(runtimes)]) {
    const where = placeOf(
      entries.includes(entry) ? entry : entries.find((other) => other.startsWith(`${entry}:`)),
      user,
    );
    const sdk = sdkOf(entry, platforms);
    const platform = sdk ?? platforms.find(({ archs, library }) => !archs && library);
    if (!platform || (!sdk && /^\S*:/.test(entry))) {
      const [prefix = ''] = entry.split(':');
      const sdks = platforms.flatMap(({ name }) => sdkOf(name, platforms)?.name ?? []);
      throw new Problem(`unknown SDK "${prefix}" in "${entry}"`, { where, fix: suggest(prefix, sdks) });
    }
    if (sdk && entry.endsWith(':'))
      throw new Problem(`"${entry}" names no library`, { where, fix: `The runtime alone is '${sdk.name}'.` });
    const [language = ''] = Object.keys(platform.languages);
    found.push(
      await toolchains.library(platform, {
        name: sdk ? entry.slice(sdk.name.length + 1) : entry,
        where,
        flags: sdk ? compileFlags(user.layers, language, user.root) : [],
        toolchain: user.runtimes.find((runtime) => runtime.platform === sdk?.name)?.toolchain,
      }),
    );
  }
  return { compile: found.flatMap(({ compile }) => compile), link: found.flatMap(({ link }) => link) };
}

const places = new WeakMap<Config, Map<string, string>>();

/** The key of the config that first names an entry. */
function placeOf(entry = '', { project: { config, file } }: LibraryUser): string {
  const known = places.get(config) ?? firstMentions(config);
  places.set(config, known);
  return `${file}: ${known.get(entry) ?? 'libraries'}`;
}

function firstMentions(config: Config): Map<string, string> {
  const found = new Map<string, string>();
  const note = (layer: Settings | undefined, ...keys: (string | number)[]): void => {
    for (const [index, entry] of Array.isArray(layer?.libraries) ? layer.libraries.entries() : [])
      if (!found.has(entry)) found.set(entry, keyPath([...keys, 'libraries', index]));
  };
  note(config);
  for (const [name, target] of Object.entries(config.targets)) {
    note(target, 'targets', name);
    note(target.public, 'targets', name, 'public');
    for (const [index, source] of target.sources?.entries() ?? [])
      if (typeof source !== 'string') note(source, 'targets', name, 'sources', index);
  }
  for (const [name, profile] of Object.entries(config.profiles ?? {})) note(profile, 'profiles', name);
  return found;
}
