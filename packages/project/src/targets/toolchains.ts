import { type Environment, Problem, type Reader } from '@offload/core';
import type {
  CompilerCommand,
  Driver,
  Invocation,
  LibraryFlags,
  LibraryRequest,
  Platform,
  Toolchain,
  ToolchainRequest,
} from '@offload/plugin';
import type { Config } from '../config/config.ts';
import type { Arch } from './archs.ts';
import { invocationOf } from './drivers.ts';
import { findLibrary, findToolchain } from './plugin-calls.ts';

interface Surroundings extends Pick<ToolchainRequest, 'env' | 'exact' | 'supportDir'> {
  config: Config;
  file: string;
  platforms: readonly Platform[];
  drivers: readonly Driver[];
  reader: Reader;
}

/** Asks the platforms for toolchains and libraries, once for each distinct request. */
export class Toolchains {
  readonly #around: Surroundings;
  readonly #found = new Map<string, Promise<Toolchain>>();
  readonly #libraries = new Map<string, Promise<LibraryFlags>>();
  readonly #passing = new Map<string, Toolchains>();

  constructor(around: Surroundings) {
    this.#around = around;
  }

  get env(): Environment {
    return this.#around.env;
  }

  /** The same for jobs that see these variables too. Drivers find their names in `OFFLOAD_ENV`, as in the launcher. */
  passing(variables: readonly string[] = []): Toolchains {
    if (variables.length === 0) return this;
    const names = [...new Set([this.env.OFFLOAD_ENV ?? [], variables].flat())].sort().join();
    const found =
      this.#passing.get(names) ?? new Toolchains({ ...this.#around, env: { ...this.env, OFFLOAD_ENV: names } });
    this.#passing.set(names, found);
    return found;
  }

  platformOf(language: string): Platform {
    const platform = this.#around.platforms.find((platform) => language in platform.languages);
    if (!platform) throw new Problem(`no plugin compiles ${language}`);
    return platform;
  }

  named(language: string): ToolchainRequest['named'] {
    const { config, file, env } = this.#around;
    const configured = (config.compilers as Record<string, string | undefined> | undefined)?.[language];
    if (configured) return { command: configured, where: `${file}: compilers.${language}` };
    if (language === 'asm') return this.named('c');
    const variable = this.platformOf(language).variables?.[language];
    const command = variable && env[variable];
    return command ? { command, where: `the environment variable ${variable}` } : undefined;
  }

  find(language: string, archs: readonly Arch[] = [], flags: readonly string[] = []): Promise<Toolchain> {
    const id = JSON.stringify([language, archs.map((arch) => arch.name), flags]);
    const found =
      this.#found.get(id) ??
      findToolchain(this.platformOf(language), this.#request(language, archs, flags), this.#around.reader);
    this.#found.set(id, found);
    return found;
  }

  library(
    platform: Platform,
    asked: Pick<LibraryRequest, 'name' | 'where' | 'flags' | 'toolchain'>,
  ): Promise<LibraryFlags> {
    const [language = ''] = Object.keys(platform.languages);
    const { name, flags, toolchain } = asked;
    const id = JSON.stringify([platform.name, name, flags, toolchain?.libraries]);
    const found =
      this.#libraries.get(id) ??
      findLibrary(platform, { ...this.#request(language, [], flags), ...asked }, this.#around.reader);
    this.#libraries.set(id, found);
    return found;
  }

  #request(language: string, archs: readonly Arch[], flags: readonly string[]): ToolchainRequest {
    const { env, exact, supportDir, drivers } = this.#around;
    const invoke = (command: CompilerCommand): Invocation => invocationOf({ ...command, env, exact }, drivers);
    return { language, named: this.named(language), archs, flags, env, exact, supportDir, invoke };
  }
}
