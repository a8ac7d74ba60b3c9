import { Problem } from '@offload/core';
import { suggest } from '@offload/plugin';
import type { Config } from '../config/config.ts';
import { keyPath } from '../config/key-path.ts';

/** The wanted targets and all that they depend on, each after its deps. It checks the deps of the others too. */
export function orderTargets({ targets }: Config, file: string, wanted: readonly string[]): string[] {
  const names = Object.keys(targets);
  const depsOf = (name: string): readonly string[] => targets[name]?.deps ?? [];
  if (names.length === 0) {
    throw new Problem('there are no targets', {
      where: `${file}: targets`,
      fix: "Add one: app: { kind: 'executable', sources: ['src/*.hip'] }.",
    });
  }
  for (const name of wanted) {
    if (!Object.hasOwn(targets, name)) throw new Problem(`unknown target "${name}"`, { fix: suggest(name, names) });
  }

  const done = new Set<string>();
  const visit = (start: string): void => {
    // By hand, since a long chain of targets would overflow the call stack.
    const path = [{ name: start, next: 0 }];
    const onPath = new Set([start]);
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const dep = done.has(top.name) ? undefined : depsOf(top.name)[top.next++];
      if (dep === undefined) {
        done.add(top.name);
        onPath.delete(top.name);
        path.pop();
        continue;
      }
      const where = `${file}: ${keyPath(['targets', top.name, 'deps', top.next - 1])}`;
      if (!Object.hasOwn(targets, dep))
        throw new Problem(`unknown target "${dep}"`, { where, fix: suggest(dep, names) });
      if (onPath.has(dep)) {
        const cycle = path.map(({ name }) => name);
        throw new Problem(`the targets form a cycle: ${[...cycle.slice(cycle.indexOf(dep)), dep].join(' -> ')}`, {
          where,
          fix: 'Remove one of these deps, or merge the targets.',
        });
      }
      path.push({ name: dep, next: 0 });
      onPath.add(dep);
    }
  };

  wanted.forEach(visit);
  const selected = [...done];
  names.forEach(visit);
  return wanted.length > 0 ? selected : [...done];
}
