import { type Arg, type Job, partsOf } from '@offload/plugin';

/** The same job, with other names for some of its temps. */
export function withTemps(job: Job, names: Readonly<Record<string, string>>): Job {
  const rename = (name: string): string => (Object.hasOwn(names, name) ? (names[name] ?? name) : name);
  const renameIn = (arg: Arg): Arg => {
    const parts = partsOf(arg).map((part) =>
      typeof part === 'object' && 'temp' in part ? { temp: rename(part.temp) } : part,
    );
    return Array.isArray(arg) ? parts : (parts[0] ?? arg);
  };
  return {
    ...job,
    args: job.args.map(renameIn),
    outputs: job.outputs.map(rename),
    uses: job.uses?.map(rename),
    amend: job.amend && { ...job.amend, args: job.amend.args.map(renameIn) },
  };
}

/** The temp that follows an option. */
export function tempAfter({ args }: Job, option: string): string | undefined {
  const arg = args[args.lastIndexOf(option) + 1];
  return args.includes(option) && typeof arg === 'object' && 'temp' in arg ? arg.temp : undefined;
}
