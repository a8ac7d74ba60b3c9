import type { Fault } from '@offload/clang';
import { type ArchNames, listed, Problem, type Reader, type ToolchainRequest } from '@offload/plugin';

export const archNames: ArchNames = {
  example: 'sm_90',
  usual: ['sm_60', 'sm_70', 'sm_75', 'sm_80', 'sm_86', 'sm_89', 'sm_90', 'sm_100', 'sm_120'],

  parse: (text) => (/^(?:sm|compute)_\d{2,3}[af]?$/.test(text) ? text : undefined),

  suggest(text) {
    const [, prefix, major, minor] =
      /^(sm|compute)?[-_]?(\d{1,2})[._]?(\d[af]?)(?:-real|-virtual|\+ptx)?$/.exec(text) ?? [];
    return major ? [`${prefix ?? 'sm'}_${major}${minor}`] : [];
  },
};

export function isVirtual(arch: string): boolean {
  return arch.startsWith('compute_');
}

function realArch(arch: string): string {
  return arch.replace('compute_', 'sm_');
}

export function withRealArchs(archs: ToolchainRequest['archs']): ToolchainRequest['archs'] {
  const reals = archs.map((arch) => ({ ...arch, name: realArch(arch.name) }));
  return [...archs, ...reals.filter((real) => !archs.some(({ name }) => name === real.name))];
}

/** Clang makes PTX only on its way to a real arch. */
export function checkVirtualArchs(archs: ToolchainRequest['archs']): void {
  const alone = archs.find(({ name }) => !archs.some((other) => other.name === realArch(name)));
  if (alone)
    throw new Problem(`${alone.name} embeds the PTX of ${realArch(alone.name)}, which is not among the archs`, {
      where: alone.where,
      fix: `Add ${realArch(alone.name)}, or build with nvcc: compilers: { cuda: 'nvcc' }.`,
    });
}

export function archFlags(archs: readonly string[]): string[] {
  return archs.map((arch) => (isVirtual(arch) ? `--cuda-include-ptx=${realArch(arch)}` : `--offload-arch=${arch}`));
}

/** Words the driver's refusal of an arch. It accepts some that the toolkit has dropped, so `ptxas` is asked too. */
export async function archFault(
  messages: string,
  archs: readonly string[],
  ptxas: string | undefined,
  reader: Reader,
): Promise<Fault | undefined> {
  const help =
    ptxas !== undefined && reader.isFile(ptxas) ? (await reader.run([ptxas, '--help'], { env: {} })).stdout : '';
  const known = [...new Set(help.match(/(?<=')sm_\d+[af]?(?=')/g))];
  const usual = known.filter((arch) => /\d$/.test(arch)).sort((a, b) => Number(a.slice(3)) - Number(b.slice(3)));
  const pick = usual.length > 0 ? `, or pick from: ${listed(usual)}.` : '.';

  const dropped = known.length > 0 ? archs.find((arch) => !known.includes(arch)) : undefined;
  if (dropped)
    return {
      arch: dropped,
      message: `this CUDA toolkit doesn't build for ${dropped}`,
      fix: `Install a toolkit that does${pick}`,
    };
  const unknown = /(?:unsupported CUDA gpu architecture:|invalid target ID|GPU arch) '?(sm_\w+)/.exec(messages)?.[1];
  return unknown === undefined
    ? undefined
    : { arch: unknown, message: `this clang doesn't build for ${unknown}`, fix: `Install a newer clang${pick}` };
}
