// How other build tools find us, and how we find the real compilers behind our stand-ins.
import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, resolve } from 'node:path';

export const STAND_INS = 'offload-build/stand-ins';
const IS_OURS = new RegExp(`/${STAND_INS}/[0-9a-f]+/*$`);

/** `offload cc`, in words that need no `PATH`. */
export function launcherCommand(): string[] {
  return [process.execPath, realpathSync(process.argv[1] ?? ''), 'cc'];
}

/** For files that build folders name. The cache is no place for them, since people delete it. */
export function lastingFolder(name: string): string {
  return resolve(process.env.XDG_DATA_HOME || `${homedir()}/.local/share`, name);
}

/** Takes the stand-ins off our `PATH`. Else nvcc would take one for its host compiler, and a wrapper would come back to us. */
export function leaveStandIns(): void {
  const { env } = process;
  if (!env.PATH?.includes(STAND_INS)) return;
  env.PATH = env.PATH.split(delimiter)
    .filter((folder) => !IS_OURS.test(folder))
    .join(delimiter);
}
