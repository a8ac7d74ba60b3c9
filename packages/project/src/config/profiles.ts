import { Problem } from '@offload/core';
import { type Settings, suggest } from '@offload/plugin';
import type { Config, Profile } from './config.ts';
import { keyPath } from './key-path.ts';

const BUILT_IN = new Map<Profile, Settings>([
  ['release', { flags: { compile: ['-O3'] } }],
  ['debug', { flags: { compile: ['-g'] } }],
  ['relwithdebinfo', { flags: { compile: ['-O2', '-g'] } }],
]);

/** A profile's name is that of two folders, beside others of ours. */
export const PROFILE_NAME = /^(?!include$|compile_commands\.json$)\w[\w.+-]{0,99}$/;

export function profileNames(config: Config): Profile[] {
  return [...new Set([...BUILT_IN.keys(), ...Object.keys(config.profiles ?? {})])];
}

export function unknownProfile(name: string, config: Config, where: string): Problem {
  return new Problem(`unknown profile "${name}"`, { where, fix: suggest(name, profileNames(config)) });
}

/**
 * The settings that all targets start from. A config overrides what is built in, and its own profiles override the
 * config. It checks the other profiles too.
 */
export function baseSettings(config: Config, file: string, profile: Profile): Settings[] {
  const own = new Map(Object.entries(config.profiles ?? {}));
  /** A profile after those that it extends. */
  const lineage = (start: Profile): Profile[] => {
    const names: Profile[] = [];
    let where = '--profile';
    for (let name: Profile | undefined = start; name !== undefined; name = own.get(name)?.extends) {
      if (!own.has(name) && !BUILT_IN.has(name)) throw unknownProfile(name, config, where);
      if (names.includes(name))
        throw new Problem(`the profiles form a cycle: ${[...names, name].join(' -> ')}`, {
          where,
          fix: "Remove one `extends`. A profile with a built-in one's name adds to it without that.",
        });
      names.push(name);
      where = `${file}: ${keyPath(['profiles', name, 'extends'])}`;
    }
    return names.reverse();
  };
  for (const name of own.keys()) lineage(name);
  const names = lineage(profile);
  return [
    ...names.flatMap((name) => BUILT_IN.get(name) ?? []),
    config,
    ...names.flatMap((name) => own.get(name) ?? []),
  ];
}
