import { type Environment, Problem, type Reader } from '@offload/core';
import type { CompilerCommand, Driver, Invocation, Platform } from '@offload/plugin';
import { examineServer, type ServerReport } from '@offload/plugin-remote';
import { driversOf, findToolchain, invocationOf } from '@offload/project';
import { type ConfigPlace, compilersOf, lookAround, platformsOf } from './surroundings.ts';

export interface CompilerReport {
  path: string;
  /** Of the usual archs, those that it builds. None if it has a fault. */
  archs: string[];
  fault?: string;
}

export interface PlatformReport {
  name: string;
  sdk?: string | undefined;
  compilers: CompilerReport[];
  /** Set when no compiler works. */
  fault?: { message: string; fix?: string | undefined };
}

/** Tries each compiler of each platform for device code, by the same probes as a build. */
export function examineMachine(place: ConfigPlace, env: Environment): Promise<PlatformReport[]> {
  return lookAround(place, env, ({ plugins, reader }) => {
    const platforms = platformsOf(plugins).filter((platform) => platform.archs);
    return Promise.all(platforms.map((platform) => examine(platform, driversOf(plugins), env, reader)));
  });
}

async function examine(
  platform: Platform,
  drivers: Driver[],
  env: Environment,
  reader: Reader,
): Promise<PlatformReport> {
  const [language = ''] = Object.keys(platform.languages);
  const chosen = env[platform.variables?.[language] ?? ''];
  const paths = new Set([...(chosen ? [chosen] : []), ...(await compilersOf(platform, env, reader))]);
  const invoke = (command: CompilerCommand): Invocation => invocationOf({ ...command, env, exact: false }, drivers);
  const report: PlatformReport = { name: platform.name, compilers: [] };

  async function attempt(command: string | undefined, names: readonly string[]): Promise<string[] | Problem> {
    const archs = names.map((name) => ({ name, where: name }));
    const named = command === undefined ? undefined : { command, where: '' };
    try {
      const toolchain = await findToolchain(
        platform,
        { language, named, archs, flags: [], env, exact: false, supportDir: undefined, invoke },
        reader,
      );
      report.sdk = toolchain.sdk;
      return [...names];
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      const others = names.filter((name) => name !== error.where);
      return others.length > 0 && others.length < names.length ? attempt(command, others) : error;
    }
  }

  const usual = platform.archs?.usual ?? [];
  for (const path of paths) {
    const result = await attempt(path, usual);
    const fault = result instanceof Problem ? result.message.split(`${path}: `).at(-1) : undefined;
    report.compilers.push(result instanceof Problem ? { path, archs: [], fault } : { path, archs: result });
  }
  const overall =
    report.compilers.some(({ fault }) => !fault) && !report.compilers[0]?.fault ? [] : await attempt(chosen, usual);
  if (overall instanceof Problem) report.fault = { message: overall.message.split('\n', 1)[0] ?? '', fix: overall.fix };
  return report;
}

/** Nothing if no server is configured. */
export function examineRemote(place: ConfigPlace, env: Environment): Promise<ServerReport | undefined> {
  return lookAround(place, env, ({ loaded }) =>
    examineServer({ env, remote: loaded?.config.remote, file: loaded?.file }),
  );
}
