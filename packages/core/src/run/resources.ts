import { readFileSync } from 'node:fs';
import { availableParallelism, freemem } from 'node:os';
import { dirname, join } from 'node:path';

function read(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return ''; // No such controller at this level.
  }
}

/** This process's control groups for one controller, in either version, with their parents: any can set a limit. */
function controlGroups(controller: string, system: string): string[] {
  return [...read(join(system, 'proc/self/cgroup')).matchAll(/^\d+:([^:]*):(\/.*)$/gm)].flatMap(
    ([, names = '', group = '/']) => {
      if (names && !names.split(',').includes(controller)) return [];
      const groups = [group];
      while (group !== '/') {
        group = dirname(group);
        groups.push(group);
      }
      return groups.map((path) => join(system, 'sys/fs/cgroup', names && controller, path));
    },
  );
}

/** The cores that this process may use, given its affinity and any CPU quota. */
export function coreCount(system = '/'): number {
  const quotas = controlGroups('cpu', system).map((group) => {
    const limit =
      read(`${group}/cpu.max`) || `${read(`${group}/cpu.cfs_quota_us`)} ${read(`${group}/cpu.cfs_period_us`)}`;
    const [quota = 0, period = 1] = limit.split(/\s+/).map(Number);
    return quota > 0 ? Math.ceil(quota / period) : Number.POSITIVE_INFINITY;
  });
  return Math.min(availableParallelism(), ...quotas);
}

/** The bytes that jobs may take. A control group's page cache counts as free, since the kernel gives it up. */
export function freeMemory(system = '/'): number {
  const room = controlGroups('memory', system).map((group) => {
    const limit = Number(read(`${group}/memory.max`) || read(`${group}/memory.limit_in_bytes`));
    if (!(limit > 0)) return Number.POSITIVE_INFINITY;
    const used = /^(?:anon|total_rss) (\d+)$/m.exec(read(`${group}/memory.stat`))?.[1];
    return limit - Number(used ?? 0);
  });
  return Math.min(freemem(), ...room);
}
