import { relative } from 'node:path';
import { isWithin, lastValue, withRelativePaths } from '@offload/cc';
import { shortName } from '@offload/plugin';
import { finalOutputsOf, hasDeviceDebug, isHostStep, type Step } from './steps.ts';

// nvcc gives each source a module ID, which shows in the names of anonymous namespaces and of relocatable device code.
// It is made of the source's absolute path, and of its first external definition or else the process's ID.

/** The first toolkit whose front ends take a seed in place of the process's ID. */
const SEEDED_SINCE = 1209;
const PATH_OPTIONS = ['--orig_src_file_name', '--orig_src_path_name'];

/** Such as 1300 for CUDA 13.0. */
export function toolkitVersion(steps: readonly Step[]): number {
  const args = steps.flatMap((step) => step.args);
  const [major, minor] = ['MAJOR', 'MINOR'].map((part) => Number(lastValue(args, `-D__CUDACC_VER_${part}__`)));
  return (major ?? 0) * 100 + (minor ?? 0) || 0;
}

/** Makes the ID of a source without external definitions repeatable. Any other stays as it is. */
export function withSeed(steps: readonly Step[]): Step[] {
  if (toolkitVersion(steps) < SEEDED_SINCE) return [...steps];
  return steps.map((step) => {
    if (!step.args.includes('--orig_src_path_name') || step.args.includes('--frandom-seed')) return step;
    // A device link may take two objects of one source, and their IDs must differ.
    const seed = step.args.includes('--device-c') ? shortName(finalOutputsOf(steps)) : '0';
    return { ...step, args: ['--frandom-seed', seed, ...step.args] };
  });
}

/** Makes the paths below `baseDir` relative, that in the ID too, so that other checkouts get the same keys. */
export function withinBase(steps: readonly Step[], baseDir: string, cwd: string): Step[] {
  // Line numbers tie the device code to this checkout anyway, and ptxas must find the sources from anywhere.
  if (hasDeviceDebug(steps) || !isWithin(`${cwd}/`, [baseDir])) return [...steps];
  return steps.map((step) => {
    if (isHostStep(step) || step.kind === 'nvlink')
      return { ...step, args: withRelativePaths(step.args, baseDir, cwd) };
    const args = step.args.map((arg, index) =>
      PATH_OPTIONS.includes(step.args[index - 1] ?? '') && isWithin(arg, [baseDir]) ? relative(cwd, arg) : arg,
    );
    return { ...step, args };
  });
}
