import type { JobEvent } from './events.ts';
import type { Reader } from './reader.ts';

/** A file in the command's scratch folder: an output, another job's output, or an input with the given content. */
export interface Temp {
  temp: string;
  content?: string | Uint8Array;
}

/** Text that stays out of the key. A record holds it instead, and only if the job's result depended on it. */
export interface Variable {
  variable: string;
  text: string;
}

/** One argument: a part, or several that are joined. */
export type Arg = Part | Part[];
export type Part = string | Temp | Variable;

/** A file's path, or a temp that no argument names. */
export type Input = string | Temp;

/** A step too small for a process. It gets the job's arguments, and gives a message if it fails. */
export interface BuiltIn {
  /** Stands for its code in the key. */
  name: string;
  run(args: readonly string[], root: string): string | undefined;
}

/** One process, as plain data. Paths are relative to the project's root, where the process runs. */
export interface Job {
  /** What the job does, in a word or two: `compile`, `link`. */
  step: string;
  arch?: string;
  /** The program's path. Its content and its shared libraries are part of the key. */
  tool: string | BuiltIn;
  args: Arg[];
  /** The whole environment of the process, and part of the key. */
  env?: Record<string, string>;
  /** Variables that the process gets too, but that don't change its result. */
  unkeyedEnv?: Record<string, string>;
  /** Files whose content is part of the key. Whatever else it reads is observed, and goes into its record. */
  inputs?: Input[];
  /** The temps that the job makes. */
  outputs: string[];
  /** Files that the tool writes in place. Their earlier content comes back if it fails. */
  writes?: string[];
  /** The tool expands `@file`, so a long command line may go through one. */
  responseFile?: boolean;
  /** It runs in the scratch folder and gets its temps' bare names, for a tool that records them. */
  inScratch?: boolean;
  /** Never stored in the cache, nor restored from it. */
  uncached?: boolean | undefined;
  /** Its expected duration in milliseconds, until one is measured. */
  effort?: number;
  /** Its expected peak in bytes, until one of its kind is measured. */
  memory?: number | undefined;
  /** Reaches the same outputs another way. It starts at once, and each job that it runs waits for its own inputs. */
  strategy?: Strategy;
}

export type Strategy = (runner: Runner) => Promise<Result>;

/** How a job ended. Its outputs are the temps of their names. */
export interface Result {
  job: Job;
  event: JobEvent;
  ok: boolean;
  exitStatus: number;
  stdout: string;
  stderr: string;
  /** Of a process that has just run under the tracer. */
  sideEffects?: SideEffects | undefined;
}

/** What a process left outside the scratch folder. */
export interface SideEffects {
  /** The files that it wrote whole. */
  files: string[];
  /** A path that it changed in some other way. */
  other?: string;
  /** It looked at one of its `writes` before it wrote that. */
  sawOutput?: boolean;
}

/** All that a strategy may do. */
export interface Runner {
  /** Restores a job's result, or runs it. */
  run(job: Job, options?: JobOptions): Promise<Result>;
  /** Caches the job's outputs, as `make` leaves them, under the job's key and this one. */
  memo(job: Job, key: unknown, make: Strategy, options?: MemoOptions): Promise<Result>;
  /** Runs a job once for all that need it, in a folder that lasts. For outputs that can't be moved. */
  shared(job: Job, options?: SharedOptions): Promise<Shared>;
  /** Advice from earlier runs, which may choose the way to a result but not change it. Nothing if none can be kept. */
  hint<T>(key: unknown): Hint<T> | undefined;
  /** A temp's path, once the file is there. */
  path(temp: string): Promise<string>;
  write(temp: string, content: string | Uint8Array): void;
  /** What a `memo` reads through this is part of its record. */
  reader: Reader;
  /** Tells `offload explain` why a shortcut was not taken. */
  note(text: string): void;
  /** Keeps the result out of the cache, and its command from being up to date. */
  neverReuse(reason: string): void;
  /** Under `--verify`, a strategy that may change bytes also runs the plain job, and reports any `mismatch`. */
  verifying: boolean;
  mismatch(job: Job, message: string, fix: string): void;
}

export interface JobOptions {
  /** `false` for a job whose result a `memo` keeps. */
  cache?: boolean;
  /** For its events: what it works on, if that is less than the source. */
  subject?: string;
  /** Hears that the job is no hit, before it runs. */
  onMiss?(): void;
}

export interface MemoOptions {
  /** The key is a digest of all that matters, so the result holds whatever was read to make it. */
  byKeyAlone?: boolean;
  /** The result stays with this checkout, on this machine. */
  local?: boolean;
  keepIf?(result: Result): boolean;
}

export interface SharedOptions {
  /** Its outputs hold no path of this checkout, so others may use them. */
  anyCheckout?: boolean;
  /** It makes a tool that changes no result. So nothing depends on what it read, and it lasts even without a cache. */
  isTool?: boolean;
  /** Edits or tries the outputs once the process has succeeded, and gives a message if that fails. */
  finish?(folder: string): string | undefined;
}

export interface Shared {
  ok: boolean;
  stderr: string;
  /** Why another try may go differently, so that nothing which follows from this one may be kept. */
  uncacheable?: string | undefined;
  /** Holds the outputs, under their names. */
  folder: string;
  /** Changes with the job and with what it read. */
  id: string;
  /** The paths that it read or looked for. Whatever uses it depends on them too. */
  paths(): string[];
}

export interface Hint<T> {
  get(): T | undefined;
  set(value: T | undefined): void;
}

export function partsOf(arg: Arg): Part[] {
  return Array.isArray(arg) ? arg : [arg];
}

export function isTemp(part: Part | Input | undefined): part is Temp {
  return typeof part === 'object' && 'temp' in part;
}

/** Every temp in a job's arguments and inputs. */
export function tempsOf({ args, inputs = [] }: Job): Temp[] {
  return [...args.flatMap(partsOf), ...inputs].filter(isTemp);
}

/** The temps that a job mentions and doesn't make. */
export function tempsReadBy(job: Job): string[] {
  const names = new Set(tempsOf(job).map(({ temp }) => temp));
  return [...names].filter((temp) => !job.outputs.includes(temp));
}

export function filesReadBy({ inputs = [] }: Job): string[] {
  return inputs.filter((input) => typeof input === 'string');
}

export function variablesOf(job: Job): Record<string, string> {
  const variables = job.args.flatMap(partsOf).filter((part) => typeof part === 'object' && 'variable' in part);
  return Object.fromEntries(variables.map(({ variable, text }) => [variable, text]));
}

/** The program's path, or the built-in's name. */
export function toolOf({ tool }: Pick<Job, 'tool'>): string {
  return typeof tool === 'string' ? tool : tool.name;
}

/** The job's name within its command. */
export function nameOf(job: Job): string {
  return `${job.step} ${job.outputs[0] ?? job.writes?.[0] ?? job.arch ?? ''}`;
}

/** The arguments as the process gets them, with temps in `folder`, or bare if that is empty. */
export function argumentsOf(job: Pick<Job, 'args'>, folder: string): string[] {
  const spell = (part: Part): string => {
    if (typeof part === 'string') return part;
    return 'text' in part ? part.text : folder ? `${folder}/${part.temp}` : part.temp;
  };
  return job.args.map((arg) => partsOf(arg).map(spell).join(''));
}

/** The same job, with other names for some of its temps. */
export function renameTemps(job: Job, names: Readonly<Record<string, string>>): Job {
  const rename = (name: string): string => (Object.hasOwn(names, name) ? (names[name] ?? name) : name);
  const renamed = (part: Temp): Temp => ({ ...part, temp: rename(part.temp) });
  const renameIn = <T extends Part | Input>(part: T): T | Temp => (isTemp(part) ? renamed(part) : part);
  return {
    ...job,
    args: job.args.map((arg) => (Array.isArray(arg) ? arg.map(renameIn) : renameIn(arg))),
    inputs: job.inputs?.map(renameIn),
    outputs: job.outputs.map(rename),
  };
}
