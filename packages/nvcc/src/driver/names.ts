import { lastValue } from '@offload/cc';
import { hasDeviceDebug, inputOf, kept, keptName, type Step, splitKept } from './steps.ts';

const OF_ONE_ARCH = /\.(?:cpp1\.ii|ptx|ltoir|cudafe1\.(?:c|gpu|stub\.c))$/;

/**
 * nvcc names an arch's files in one way if it is alone, and in another beside others. Here each gets a name from its own
 * arch, so that its jobs' keys don't depend on the rest. With line numbers the names are in the result, and stay.
 */
export function withSteadyNames(steps: readonly Step[]): Step[] {
  const names = new Map<string, string>();
  const rename = (path: string | undefined, name: (old: string) => string): void => {
    const old = keptName(path);
    if (old !== undefined) names.set(old, name(old));
  };
  for (const step of hasDeviceDebug(steps) ? [] : steps) {
    const { kind, args } = step;
    if (kind === 'cicc') {
      const stem = keptName(lastValue(args, '--module_id_file_name'))?.replace(/\.module_id$/, '');
      for (const arg of args.filter((arg) => OF_ONE_ARCH.test(arg)))
        rename(arg, (old) => `${stem}.${archOf(step)}${OF_ONE_ARCH.exec(old)?.[0]}`);
    } else if (kind === 'ptxas') {
      const ptx = keptName(inputOf(step)) ?? '';
      rename(lastValue(args, '-o'), () => `${names.get(ptx) ?? ptx}.${archOf(step)}.cubin`);
    } else if (kind === 'nvlink') rename(lastValue(args, '-o'), () => `dlink.${archOf(step)}.cubin`);
  }
  if (new Set(names.values()).size < names.size) names.clear();
  return withOwnRegistrations(steps.map((step) => renamed(step, names)));
}

/** Each arch's nvlink writes the list of modules over the last one's. Here each has a file, and the last is used. */
function withOwnRegistrations(steps: readonly Step[]): Step[] {
  const names = new Map<string, string>();
  return steps.map((step) => {
    const list = step.kind === 'nvlink' ? keptName(lastValue(step.args, '--register-link-binaries')) : undefined;
    if (list !== undefined) names.set(list, `dlink.${archOf(step)}.reg.c`);
    return renamed(step, names);
  });
}

function renamed(step: Step, names: ReadonlyMap<string, string>): Step {
  const args = step.args.map((arg) => {
    const [before, name = '', after] = splitKept(arg) ?? [];
    return names.has(name) ? `${before}${kept(names.get(name) ?? '')}${after}` : arg;
  });
  return { ...step, args };
}

/** That of one of the toolkit's steps. */
export function archOf({ args }: Step): string | undefined {
  return lastValue(args, '-arch') ?? lastValue(args, '--arch');
}
