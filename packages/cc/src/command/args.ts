import type { Arg, Job } from '@offload/core';

/** Every value of an option that takes it as the next argument. */
export function valuesOf(args: readonly Arg[], option: string): string[] {
  return args.filter((arg, index): arg is string => typeof arg === 'string' && args[index - 1] === option);
}

/** The last value of an option, in either spelling: `--option=value` or `--option value`. */
export function lastValue(args: readonly Arg[], option: string): string | undefined {
  for (let index = args.length - 1; index >= 0; index--) {
    const arg = args[index];
    if (typeof arg !== 'string') continue;
    if (args[index - 1] === option) return arg;
    if (arg.startsWith(`${option}=`)) return arg.slice(option.length + 1);
  }
  return undefined;
}

export function findFlag(args: readonly Arg[], pattern: RegExp): string | undefined {
  return args.find((arg): arg is string => typeof arg === 'string' && pattern.test(arg));
}

/** Drops each of the options with the argument after it, and the flags that match the pattern. */
export function without<T extends Arg>(args: readonly T[], options: readonly string[], flags?: RegExp): T[] {
  const kept: T[] = [];
  for (let index = 0; index < args.length; index++) {
    const arg = args[index] as T;
    if (typeof arg === 'string' && options.includes(arg)) index++;
    else if (typeof arg !== 'string' || !flags?.test(arg)) kept.push(arg);
  }
  return kept;
}

export function tempOf(arg: Arg | undefined): string | undefined {
  return typeof arg === 'object' && 'temp' in arg ? arg.temp : undefined;
}

export function isCc1(job: Job): boolean {
  return job.args[0] === '-cc1';
}

/** The driver ends every `cc1` line with `-x LANGUAGE INPUT`. */
export function splitCc1(job: Job): { options: Arg[]; language: string; input: Arg } {
  return { options: job.args.slice(0, -3), language: String(job.args.at(-2)), input: job.args.at(-1) ?? '' };
}

/** The options that make a `cc1` list every file that it reads. */
export function depfileArgs(depfile: string): Arg[] {
  return ['-dependency-file', { temp: depfile }, '-MT', 'x', '-sys-header-deps'];
}

export function withoutDepfile<T extends Arg>(args: readonly T[]): T[] {
  return without(args, ['-dependency-file', '-MT'], /^-(?:sys-header-deps|MP)$/);
}

/** The same job, writing another temp in place of its `-o`. */
export function writingTo(job: Job, output: string): Job {
  const index = job.args.lastIndexOf('-o') + 1;
  const old = tempOf(job.args[index]);
  return {
    ...job,
    args: job.args.with(index, { temp: output }),
    outputs: job.outputs.map((name) => (name === old ? output : name)),
  };
}
