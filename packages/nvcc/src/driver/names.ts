import { lastValue } from '@offload/cc';
import { hasDeviceDebug, inputOf, kept, keptName, type Step, splitKept } from './steps.ts';

const OF_ONE_ARCH = /\.(?:cpp1\.ii|ptx|ltoir|cudafe1\.(?:c|gpu))$/;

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
      for (const arg of args.filter((arg) => OF_ONE_ARCH.test(arg)))
        rename(arg, (old) => `${unitOf(step)}.${archOf(step)}${OF_ONE_ARCH.exec(old)?.[0]}`);
    } else if (kind === 'ptxas') {
      const ptx = keptName(inputOf(step)) ?? '';
      rename(lastValue(args, '-o'), () => `${names.get(ptx) ?? ptx}.${archOf(step)}.cubin`);
    } else if (kind === 'nvlink') rename(lastValue(args, '-o'), () => `dlink.${archOf(step)}.cubin`);
  }
  // The host compiler gets a copy of one stub, under nvcc's name for it.
  for (const step of steps.filter(({ kind }) => kind === 'cicc'))
    rename(lastValue(step.args, '--stub_file_name'), () => `${unitOf(step)}.${archOf(step)}.stub.c`);
  return withOwnRegistrations(steps.map((step) => renamed(step, names)));
}

/** Each arch's nvlink writes the list of modules over the last one's. Here the earlier ones have files of their own. */
function withOwnRegistrations(steps: readonly Step[]): Step[] {
  const last = steps.findLast(({ kind }) => kind === 'nvlink');
  return steps.map((step) => {
    const list = step === last ? undefined : keptName(lastValue(step.args, '--register-link-binaries'));
    return list === undefined ? step : renamed(step, new Map([[list, `dlink.${archOf(step)}.reg.c`]]));
  });
}

function renamed(step: Step, names: ReadonlyMap<string, string>): Step {
  const args = step.args.map((arg) => {
    const [before, name = '', after] = splitKept(arg) ?? [];
    return names.has(name) ? `${before}${kept(names.get(name) ?? '')}${after}` : arg;
  });
  return { ...step, args };
}

function unitOf({ args }: Step): string | undefined {
  return keptName(lastValue(args, '--module_id_file_name'))?.replace(/\.module_id$/, '');
}

/** That of one of the toolkit's steps. */
export function archOf({ args }: Step): string | undefined {
  return lastValue(args, '-arch') ?? lastValue(args, '--arch');
}
