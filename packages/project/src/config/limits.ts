import { Problem } from '@offload/core';

/** Far above real projects. They turn a runaway config into a quick refusal. */
const LIMITS = {
  configBytes: 32 << 20,
  targets: 10_000,
  sources: 500_000,
};

export function checkLimit(limit: keyof typeof LIMITS, count: number, where: string): void {
  if (count <= LIMITS[limit]) return;
  const what = limit === 'configBytes' ? 'bytes of config' : limit;
  throw new Problem(`${count} ${what} are more than the limit of ${LIMITS[limit]}`, {
    where,
    fix: limit === 'configBytes' ? 'Use globs in place of long lists.' : 'Split the project into several.',
  });
}
