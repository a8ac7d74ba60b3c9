import { isUtf8 } from 'node:buffer';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { Problem } from '@offload/api/internal';

/** Node has decoded the arguments, and can hand on only what it decoded. */
export function checkArguments(argv: readonly string[]): void {
  const changed = argv.find((arg) => arg.includes('\uFFFD'));
  if (changed !== undefined && !isUtf8(readFileSync('/proc/self/cmdline')))
    throw new Problem(`the argument ${changed} is not UTF-8, so we can't hand it on`, {
      fix: 'Write such a byte as an escape, such as \\351, or put the argument into a response file.',
    });
}

function descriptorsOf(pid: number): Map<number, string> {
  const found = new Map<number, string>();
  try {
    for (const name of readdirSync(`/proc/${pid}/fd`)) {
      try {
        found.set(Number(name), readlinkSync(`/proc/${pid}/fd/${name}`));
      } catch {
        // It was the listing's own.
      }
    }
  } catch {
    // Another user's process.
  }
  return found;
}

/** The descriptors that the caller gave us, as a child's `stdio`. Node would close all but the first three. */
export function inheritedStdio(): (number | 'ignore')[] {
  const own = descriptorsOf(process.pid);
  const targets = [...own.values()];
  let parents: string[] | undefined;
  const isNodes = (target: string): boolean => {
    if (target.startsWith('anon_inode:')) return true;
    // Node holds both ends of its own pipes. So does a child of make, but then make has them too.
    if (!target.startsWith('pipe:') || targets.indexOf(target) === targets.lastIndexOf(target)) return false;
    parents ??= [...descriptorsOf(process.ppid).values()];
    return !parents.includes(target) && ![0, 1, 2].some((standard) => own.get(standard) === target);
  };
  const inherited = [...own].flatMap(([descriptor, target]) => (descriptor > 2 && !isNodes(target) ? descriptor : []));
  return Array.from({ length: Math.max(2, ...inherited) + 1 }, (_, index) =>
    index <= 2 || inherited.includes(index) ? index : 'ignore',
  );
}
