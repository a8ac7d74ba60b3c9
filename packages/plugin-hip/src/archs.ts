import type { Fault } from '@offload/clang';
import { type ArchNames, listed, type Reader } from '@offload/plugin';

const PROCESSOR = /^gfx(?:\d{2,3}[\da-f]|\d+(?:-\d)?-generic)$/;
const FEATURE = /^(?:xnack|sramecc)[+-]$/;
/** For suggestions and reports only. Clang decides what it knows. */
const COMMON = [
  'gfx803',
  'gfx900',
  'gfx906',
  'gfx908',
  'gfx90a',
  'gfx942',
  'gfx950',
  'gfx1010',
  'gfx1030',
  'gfx1100',
  'gfx1101',
  'gfx1200',
  'gfx1201',
];

export const archNames: ArchNames = {
  example: 'gfx90a',
  usual: COMMON,

  parse(text) {
    // AMD's flavour of SPIR-V, which the runtime compiles for whichever GPU it meets.
    if (text === 'amdgcnspirv') return text;
    const [processor = '', ...features] = text.split(':');
    const valid = PROCESSOR.test(processor) && features.every((feature) => FEATURE.test(feature));
    return valid ? [processor, ...new Set(features.sort())].join(':') : undefined;
  },

  suggest(text) {
    const [processor = '', ...features] = text.split(':');
    if (PROCESSOR.test(processor) && features.length > 0) return [`${processor}:xnack+`, `${processor}:xnack-`];
    const digits = processor.replace(/^gfx[-_]?/, '');
    return COMMON.filter((name) =>
      processor.startsWith('gfx') ? name.startsWith(`gfx${digits}`) : name === `gfx${digits}`,
    );
  },
};

/** Words the driver's refusal of an arch. */
export function archFault(
  messages: string,
  archs: readonly string[],
  deviceLibs: string | undefined,
  reader: Reader,
): Fault | undefined {
  const named = (processor: string | undefined): string | undefined =>
    archs.find((arch) => arch === processor) ?? archs.find((arch) => arch.split(':')[0] === processor);
  const supported = (deviceLibs === undefined ? [] : reader.list(deviceLibs))
    .flatMap((file) => /^oclc_isa_version_(\w+)\.bc$/.exec(file)?.[1] ?? [])
    .sort((a, b) => Number.parseInt(a, 16) - Number.parseInt(b, 16))
    .map((version) => `gfx${version}`)
    .filter((name) => !/^gfx[67]\d\d$/.test(name));
  const pick = `pick from: ${listed(supported.length > 0 ? supported : COMMON)}.`;

  const unknown = named(/(?:invalid target ID|unsupported HIP gpu architecture:) '?([\w:+-]+)/.exec(messages)?.[1]);
  if (unknown?.includes(':')) {
    return {
      arch: unknown,
      message: `this clang doesn't know ${unknown}`,
      fix: 'Check the name, and that this GPU has that feature.',
    };
  }
  if (unknown)
    return { arch: unknown, message: `this clang doesn't know ${unknown}`, fix: `Install a newer clang, or ${pick}` };

  const lacking = named(/cannot find ROCm device library for (gfx[\w-]+)/.exec(messages)?.[1]);
  if (lacking)
    return {
      arch: lacking,
      message: `${lacking} needs device libraries that this ROCm doesn't have`,
      fix: `Install a newer ROCm, or ${pick}`,
    };

  const [, first, second] = /invalid offload arch combinations: '(.*?)' and '(.*?)'/.exec(messages) ?? [];
  if (!first) return undefined;
  return {
    arch: second,
    message: `${first} and ${second} can't be combined`,
    fix: 'Give a feature for all uses of a processor, or for none.',
  };
}
