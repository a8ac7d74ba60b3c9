// How other build tools find us, and how we find the real compilers behind our stand-ins.
import { realpathSync } from 'node:fs';
import { delimiter } from 'node:path';

export const STAND_INS = 'offload-build/stand-ins';
const IS_OURS = new RegExp(`/${STAND_INS}/[0-9a-f]+/*$`);

/** `offload cc`, in words that need no `PATH`. */
export function launcherCommand(): string[] {
  return [process.execPath, realpathSync(process.argv[1] ?? ''), 'cc'];
}

/** Takes them off our `PATH`. Else nvcc would take one for its host compiler, and a wrapper would come back to us. */
export function leaveStandIns(): void {
  const { env } = process;
  if (!env.PATH?.includes(STAND_INS)) return;
  env.PATH = env.PATH.split(delimiter)
    .filter((folder) => !IS_OURS.test(folder))
    .join(delimiter);
}
