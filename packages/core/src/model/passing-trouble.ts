import type { Outcome } from './reader.ts';

/** From here on a status is a shell's, for a program that didn't start or was killed. */
const ABNORMAL_STATUS = 126;
const EXHAUSTED =
  /No space left|quota exceeded|Cannot allocate memory|out of memory|bad_alloc|Too many open files|temporarily unavailable|Input\/output error|\bKilled\b|(?:due to|with|by) signal/i;

/** Why a process that failed may not do so again. Nothing if it ended as it did because of its inputs. */
export function passingTrouble({ status, stderr }: Pick<Outcome, 'status' | 'stderr'>): string | undefined {
  if (status === 0) return undefined;
  if (status >= ABNORMAL_STATUS) return 'a tool was killed, or did not start';
  return EXHAUSTED.test(stderr) ? 'a tool ran out of some resource' : undefined;
}
