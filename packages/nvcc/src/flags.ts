// A config's flags, as nvcc must get them.
import { type NvccOption, parseOptions } from './driver/options.ts';

/** What neither nvcc, which splits values at commas, nor the shell that it starts, would change. */
const HARMLESS = /^[\w@%+=:./-]*$/;
const NVCC_WARNINGS =
  /^(?:all-warnings|cross-execution-space-call|reorder|default-stream-launch|missing-launch-bounds|ext-lambda-captures-this|deprecated-declarations)(?:,|$)/;
const LISTS = ['D', 'U', 'I', 'isystem', 'include'];
/** The compile's options that a device link must agree on. */
const FOR_DEVICE_LINK = [
  'ccbin',
  'allow-unsupported-compiler',
  'g',
  'G',
  'lineinfo',
  'dlto',
  'Xnvlink',
  'maxrregcount',
  'Wno-deprecated-gpu-targets',
];
/** The host compiler's options whose next argument is theirs. */
const HOST_VALUED = /^-(?:iquote|idirafter|imacros|isysroot|-param|-sysroot)$/;

function wordsOf(flags: readonly string[], { index, length }: NvccOption): string[] {
  return flags.slice(index, index + length);
}

/** One argument for the host compiler, whatever it holds. nvcc takes off one layer of backslashes, and a shell the quotes. */
function toHost(arg: string): string[] {
  const quoted = HARMLESS.test(arg) ? arg : `'${arg.replaceAll("'", "'\\''").replace(/[\\",]/g, '\\$&')}'`;
  return ['-Xcompiler', quoted];
}

/** Hands to the host compiler what nvcc doesn't take, and what it would mangle. */
export function forNvcc(given: readonly string[]): string[] {
  // nvcc's own -Werror takes a list of warnings.
  const isBare = (flag: string, index: number): boolean =>
    flag === '-Werror' && given[index - 1] !== '-Xcompiler' && !NVCC_WARNINGS.test(given[index + 1] ?? '');
  const flags = given.flatMap((flag, index) => (isBare(flag, index) ? '-Werror=all-warnings' : flag));
  const options = parseOptions(flags);
  const isMangled = ({ name, value }: NvccOption): boolean => LISTS.includes(name) && !HARMLESS.test(value);
  // Folders and forced headers must keep their order, so if one goes that way, all of its kind do.
  const diverted = new Set(options.filter(isMangled).map(({ name }) => name.replace('U', 'D')));
  return options.flatMap((option) => {
    const { name, value, index } = option;
    if (diverted.has(name.replace('U', 'D'))) return toHost(`-${name}${value}`);
    const isHosts = name === 'unknown' || (name === 'input' && HOST_VALUED.test(flags[index - 1] ?? ''));
    if (isHosts) return toHost(value);
    if (name === 'O' && !/^\d$/.test(value)) return toHost(`-O${value}`);
    if (name === 'std' && value.startsWith('gnu')) return [`-std=${value.replace('gnu', 'c')}`];
    if (name === 'Werror' && !NVCC_WARNINGS.test(value)) return toHost(`-Werror=${value}`);
    return wordsOf(flags, option);
  });
}

export function archFlags(archs: readonly string[]): string[] {
  return archs.map((arch) => `-gencode=arch=${arch.replace('sm_', 'compute_')},code=${arch}`);
}

export function flagsForDeviceLink(compileFlags: readonly string[]): string[] {
  return parseOptions(compileFlags).flatMap((option) =>
    FOR_DEVICE_LINK.includes(option.name) ? wordsOf(compileFlags, option) : [],
  );
}

/** The flags as the host compiler gets them, for its link to agree with. */
export function hostFlagsIn(flags: readonly string[]): string[] {
  return parseOptions(flags).flatMap((option) =>
    option.name === 'Xcompiler' ? option.value.split(/[\s,]+/) : wordsOf(flags, option),
  );
}

/** Those that decide which host compiler nvcc takes. */
export function hostChoiceIn(flags: readonly string[]): string[] {
  return parseOptions(flags).flatMap((option) =>
    ['ccbin', 'allow-unsupported-compiler', 'target-dir'].includes(option.name) ? wordsOf(flags, option) : [],
  );
}
