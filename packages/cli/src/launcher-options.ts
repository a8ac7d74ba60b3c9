import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { Problem } from '@offload/api/internal';
import type { Arguments, Option } from './arguments.ts';

export const LAUNCHER_OPTIONS: Record<string, Option> = {
  'base-dir': { value: 'DIR', help: 'Make paths below this folder relative, so that other checkouts get hits' },
  preamble: { help: "Use precompiled SDK headers: faster, but not the compiler's exact bytes" },
  precompile: { value: 'HEADER', help: 'Precompile this header too, for the sources that start with it' },
};

/** Each option stands for a variable, and goes before it. */
export function launcherVariables({ has, value }: Arguments): Record<string, string> {
  const baseDir = value('base-dir');
  return {
    ...(baseDir !== undefined && { OFFLOAD_BASE_DIR: baseDir }),
    ...(has('preamble') && { OFFLOAD_PREAMBLE: '1' }),
  };
}

/** For launchers that will start later, and in other folders. */
export function absoluteBaseDir({ value }: Arguments): string | undefined {
  const given = value('base-dir');
  const path = given ?? process.env.OFFLOAD_BASE_DIR;
  if (!path) return undefined;
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return resolve(path);
  throw new Problem(`there is no folder ${resolve(path)}`, { where: given ? '--base-dir' : 'OFFLOAD_BASE_DIR' });
}

/** Likewise. */
export function absoluteHeaders({ values }: Arguments): string[] {
  return values('precompile').map((path) => {
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) return resolve(path);
    throw new Problem(`there is no header ${resolve(path)}`, { where: '--precompile' });
  });
}
