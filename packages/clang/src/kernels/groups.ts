import { digestOf } from '@offload/plugin';
import { attributesOf, type Global, isLocal, isUnnamed, plainName, Refusal } from './ir.ts';
import type { References } from './references.ts';

/** For each namespace. More would make an edit quicker, and a cold build slower: each group optimises its callees anew. */
const GROUPS = 8;

/** Whether a variable is defined once, in a part of its own, and only declared in the kernels' parts. */
export function isExported(global: Global): boolean {
  const mayRepeat = global.traits.some((trait) => /^(?:linkonce_odr|weak_odr|addrspace\(3\))$/.test(trait));
  return global.kind === 'variable' && global.isDefined && !isLocal(global) && !mayRepeat;
}

/** Whether all that use a global must be in one part. */
function bindsItsUsers(global: Global, references: References): boolean {
  const { traits } = global;
  // A copy would be right, but it would be optimised for other callers. The SDK's own, behind assert, would bind all.
  if (global.kind === 'function')
    return /\bnoinline\b/.test(attributesOf(references.module, global)) && !/^@(?:__|\d)/.test(global.name);
  // Shared memory is each launch's own.
  if (!global.isDefined || isExported(global) || traits.includes('addrspace(3)')) return false;
  if (references.named(global).length > 0) return true;
  const canChange = traits.includes('global') || traits.includes('externally_initialized');
  return isLocal(global) && (canChange || (isUnnamed(global) && hasIdentity(global)));
}

/** Whether a program may tell two copies of a variable apart by their addresses. */
export function hasIdentity({ traits }: Global): boolean {
  return !traits.some((trait) => trait.endsWith('unnamed_addr'));
}

/**
 * Sorts kernels into named groups. A kernel's group follows from its name, so that an edit moves no other, and a
 * library's kernels never share one with the user's. `beside` is what the variables' part holds.
 */
export function groupKernels(
  kernels: readonly Global[],
  beside: ReadonlySet<Global>,
  references: References,
): Map<string, Global[]> {
  const sorted = kernels.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const leaders = sorted.map((_, index) => index);
  const leaderOf = (index: number): number => (leaders[index] === index ? index : leaderOf(leaders[index] ?? 0));
  const firstUsers = new Map<Global, number | 'free'>();
  for (const [index, kernel] of sorted.entries()) {
    for (const global of references.reach([kernel], isExported)) {
      const first = firstUsers.get(global) ?? (bindsItsUsers(global, references) ? index : 'free');
      firstUsers.set(global, first);
      if (first === 'free') continue;
      if (beside.has(global)) throw new Refusal(`both a kernel and a variable refer to ${plainName(global)}`);
      const pair = [leaderOf(first), leaderOf(index)];
      leaders[Math.max(...pair)] = Math.min(...pair);
    }
  }

  const groups = new Map<string, Global[]>();
  for (const [index, kernel] of sorted.entries()) {
    const name = groupOf(sorted[leaderOf(index)] ?? kernel);
    groups.set(name, [...(groups.get(name) ?? []), kernel]);
  }
  return groups;
}

function groupOf(kernel: Global): string {
  const namespace = /^(\w{1,40})::/.exec(plainName(kernel))?.[1] ?? '';
  return `${namespace}-${Number.parseInt(digestOf(kernel.name).slice(0, 6), 16) % GROUPS}`;
}
