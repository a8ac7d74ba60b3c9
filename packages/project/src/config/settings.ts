import { projectPath, type Settings } from '@offload/plugin';
import type { Config } from './config.ts';

function flagsOf(layer: Settings, list: string): readonly string[] {
  return (layer.flags as Record<string, readonly string[] | undefined> | undefined)?.[list] ?? [];
}

/** The compiler's arguments for some layers of settings, of which the later ones win. */
export function compileFlags(layers: readonly Settings[], language: string, root: string): string[] {
  const includes = new Set(
    layers.flatMap((layer) => layer.includes ?? []).map((folder) => `-I${projectPath(root, folder)}`),
  );
  const defines = new Map(
    layers.flatMap((layer) => Object.entries(layer.defines ?? {}).filter(([, value]) => value !== undefined)),
  );
  return [
    ...includes,
    // Sorted, so that reordering the keys rebuilds nothing.
    ...[...defines]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([name, value]) => (value === false ? [] : value === true ? `-D${name}` : `-D${name}=${value}`)),
    ...layers.flatMap((layer) => [...flagsOf(layer, 'compile'), ...flagsOf(layer, language)]),
  ];
}

export function precompiledHeaders(layers: readonly Settings[], root: string): string[] {
  return [...new Set(layers.flatMap((layer) => layer.precompile ?? []).map((path) => projectPath(root, path)))].sort();
}

export function linkFlags(layers: readonly Settings[]): string[] {
  return layers.flatMap((layer) => flagsOf(layer, 'link'));
}

/** A config with more settings after its own. */
export function mergeConfig(base: Config, extra: Config): Config {
  const lists = new Set([base, extra].flatMap(({ flags }) => Object.keys(flags ?? {})));
  return {
    ...base,
    archs: extra.archs ?? base.archs,
    env: [...(base.env ?? []), ...(extra.env ?? [])],
    outDir: extra.outDir ?? base.outDir,
    compilers: { ...base.compilers, ...extra.compilers },
    includes: [...(base.includes ?? []), ...(extra.includes ?? [])],
    libraries: [...(base.libraries ?? []), ...(extra.libraries ?? [])],
    defines: { ...base.defines, ...extra.defines },
    flags: Object.fromEntries([...lists].map((list) => [list, [...flagsOf(base, list), ...flagsOf(extra, list)]])),
  };
}
