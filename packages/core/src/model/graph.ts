import type { Reader } from './reader.ts';

export type Part =
  | string
  /** A file in the command's scratch folder. If another job makes it, or `given` holds it, it is an input. */
  | { temp: string }
  /** An output of the job's aid. */
  | { aid: string }
  /** Text that stays out of the key. A record holds it instead, and only if the trace found that it mattered. */
  | { variable: string; text: string };

/** One argument: a part, or several that are joined. */
export type Arg = Part | Part[];

/** A temp that a job reads, and the output of another job that it is a copy of. */
export interface Guess {
  temp: string;
  of: string;
}

/** One process, as plain data. Paths are relative to the project's root, where the process runs. */
export interface Job {
  /** What the job does, in a word or two: `compile`, `link`. */
  step: string;
  arch?: string;
  /** What it works on, if that is less than its command's source. */
  subject?: string;
  /** The program's path. Its content and its shared libraries are part of the key. */
  tool: string;
  /** `tool` names one of the plan's `builtIns` instead. */
  builtIn?: boolean;
  /** Programs that the tool starts in turn. They are keyed like it. */
  helpers?: string[];
  args: Arg[];
  /** The whole environment of the process, and part of the key. */
  env?: Record<string, string>;
  /** Variables that the process gets too, but that don't change its result. */
  unkeyedEnv?: Record<string, string>;
  /** Files that the job is known to read. */
  inputs?: string[];
  /** Temps that it reads although no argument names them. An aid is given these from the job that it serves. */
  uses?: string[];
  /**
   * For an input that is short and seldom changes. While its maker runs, this job runs beside it with what the input held
   * last time, and again if that was wrong.
   */
  guess?: Guess;
  /** The temps that the job makes. */
  outputs: string[];
  /** Files that the tool insists on writing in place. Their earlier content comes back if it fails. */
  writes?: string[];
  /** Temps whose content the plan supplies. */
  given?: Record<string, string | Uint8Array>;
  /** The temp in which the tool lists what it read, for the plan's `trace`. */
  depfile?: string;
  /**
   * A job that only saves this one time, and whose outputs can't be moved. It runs only when this job must, once for
   * all jobs that name it. It enters the key as a recipe, so this job's own trace must cover what it read.
   */
  aid?: Job;
  /**
   * For an aid: its arguments without the project's own folders. It is made with those, once for all checkouts, and
   * serves each whose folders hold no file that it would have read.
   */
  portableArgs?: Arg[];
  /** For an aid that costs more than it saves one job: it is made when this many have needed it. The others fall back. */
  paysFromUse?: number;
  /** For an aid: what it prints is no objection to it, but the start of what each job that uses it prints. */
  speaksFirst?: boolean;
  /**
   * A quicker job with the same inputs, whose first output decides this job's. If that is as in an earlier run, this job
   * is a hit. It is a waste on a miss, so it is used only for a job whose first output has `fromBytes` or more.
   */
  fingerprint?: { job: Job; fromBytes: number };
  /** The job to run instead when this one crashes, its aid fails, or what it prints matches the pattern. */
  fallback?: {
    job: Job;
    pattern: string;
    /**
     * For a job that can miss what its last fallback would say. A build that verifies runs that too, and fails if the
     * two differ in success or in messages. The text tells the user what to do then.
     */
    ifDifferent?: string;
    /** The two make the same bytes, so a job that fell back last time may go there at once. */
    sameBytes?: boolean;
  };
  /**
   * A job with the same inputs, whose first output says how to do this one's work in pieces. The plan's `divide` reads
   * that. It is cached like any job, so a hit finds the pieces without dividing again.
   */
  divider?: Job;
  /** The tool expands `@file`, so a long command line may go through one. */
  responseFile?: boolean;
  /** It runs in the scratch folder and gets its temps' bare names, for a tool that records them. It can name no other file. */
  inScratch?: boolean;
  /**
   * One of the plan's `builtIns`, which edits the outputs and the depfile once the process has succeeded. Its message is
   * added to what the job printed.
   */
  amend?: { builtIn: string; args: Arg[] };
  /** Never stored in the cache, nor restored from it. */
  uncached?: boolean;
  /** A guess at the duration in milliseconds, until one is measured. */
  effort?: number;
  /** What the user could do to make it quicker. Its event carries this. */
  advice?: string;
}

/** What a finished job turns out to depend on, besides the paths noted in the reader. */
export interface Trace {
  /** The variables that mattered. */
  variables?: string[];
  /** Files that the outputs refer to, and that some later job will read; `unknown` if they can't be named. */
  deferred?: string[] | 'unknown';
  /** Why the result must not be reused. */
  volatile?: string;
  /** Added to what the job printed, where a fallback's pattern can see it. */
  remark?: string;
  /** Turns what the job printed into what the plain job would have. */
  reword?(stderr: string): string;
}

/** What a job that has ended left behind. */
export interface Run {
  /** The text of its depfile; empty if it wrote none. */
  depfile: string;
  /** Tells the build's own passing files, which no record may name. */
  isTemp(path: string): boolean;
}

/** How a job gets to another machine, where the same tool must make the same bytes of it. */
export interface Relocation {
  /** For a job with a `depfile`: a quick one that lists the same files. */
  scan?: Job;
  /** The job as it runs there, given where each of its files will lie; nothing if it must stay after all. */
  relocate(places: ReadonlyMap<string, string>, reader: Reader): Job | undefined;
}

/** One job's work, as jobs that are known only once its divider has run. If one fails or prints, the whole job runs. */
export interface Division {
  /** Each is `given` its input, and none waits for another. */
  pieces: Job[];
  /** Makes the whole job's outputs from theirs. */
  join: Job;
  /** Starts the note that says why the whole job ran after all. */
  otherwise: string;
  /** In a build that verifies, the whole job runs too. This says how the first outputs of the two differ. */
  compare(joined: Uint8Array, whole: Uint8Array): { message: string; fix: string } | undefined;
}

/** The code that a plan's jobs refer to. It holds for the plans that follow through `next` too. */
export interface Hooks {
  /** Finds out what a job with a `depfile` read. */
  trace?(job: Job, run: Run, reader: Reader): Promise<Trace>;
  /** Notes the paths whose change could mend a job that failed, so that a watch tries again. */
  explore?(job: Job, run: Run, reader: Reader): void;
  /** In a build that verifies: how the code of a job differs from its last fallback's. Their arguments are all text. */
  compare?(job: Job, plain: Job, reader: Reader): Promise<string | undefined>;
  /** Reads the output of a job's `divider`. A text is a note that says why the job runs whole. */
  divide?(job: Job, output: Uint8Array): Division | string;
  /** Nothing for a job that must run on this machine. */
  travel?(job: Job): Relocation | undefined;
  /** Steps that are too small for a process. Each gets its job's arguments, and gives a message if it fails. */
  builtIns?: Record<string, (args: readonly string[], root: string) => string | undefined>;
}

/** The jobs of one command. */
export interface Plan extends Hooks {
  jobs: Job[];
  /** Where temps go once every job has succeeded, by the temp's name. */
  deliver?: Record<string, string>;
  /** Files whose text the plan itself supplies, by path. They are delivered with the rest. */
  write?: Record<string, string>;
  /** Symbolic links, by path, with what each holds. They are made once the rest is delivered. */
  links?: Record<string, string>;
  /** Files that a job may write in place. They aren't cached, but the command runs again if one is changed or lost. */
  sideFiles?: string[];
  /** Plans the jobs that can't be known before these have run. `fetch` gives the path of a finished temp. */
  next?(reader: Reader, fetch: (temp: string) => Promise<string>): Promise<Plan>;
  /** What the planning tool printed. It is shown with the jobs' diagnostics. */
  stderr?: string;
  /** The planning tool refused the command, with this exit status. */
  refused?: number;
  /** Why the command runs in a slower way than usual. It is shown to the user. */
  notice?: string;
  /** Why it runs as one command that is not cached. The cache's statistics count it. */
  plain?: string;
  /** Which rewrites were left off, and why. */
  notes?: string[];
  /** Why the command can never count as up to date. */
  volatile?: string;
}

/** A node of the build: what a Makefile would hold as one line. It is opened into jobs only when out of date. */
export interface Command {
  target: string;
  /** What it does as a whole: `compile`, `link`. */
  step: string;
  /** The source that it compiles, if any. */
  source?: string;
  /** Everything that `plan` depends on, apart from what it reads through its reader. Any JSON value. */
  recipe: unknown;
  /** Files that other commands make, and that must be ready before this one is planned. */
  needs: readonly string[];
  /** The first one names the command. */
  outputs: readonly [string, ...string[]];
  plan(reader: Reader): Plan | Promise<Plan>;
}

export function partsOf(arg: Arg): Part[] {
  return Array.isArray(arg) ? arg : [arg];
}

/** The temps that a job mentions and doesn't make. */
export function tempsReadBy(job: Job): string[] {
  const temps = job.args
    .flatMap(partsOf)
    .flatMap((part) => (typeof part !== 'string' && 'temp' in part ? part.temp : []));
  return [...new Set([...temps, ...(job.uses ?? [])])].filter(
    (temp) => temp !== job.depfile && !job.outputs.includes(temp),
  );
}

export function variablesOf(job: Job): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const part of job.args.flatMap(partsOf)) {
    if (typeof part !== 'string' && 'variable' in part) variables[part.variable] = part.text;
  }
  return variables;
}

/** A job, then the one that it falls back on, and so on. */
export function withFallbacks(job: Job): Job[] {
  return [job, ...(job.fallback ? withFallbacks(job.fallback.job) : [])];
}

/** The job's name within its command. */
export function nameOf(job: Job): string {
  return `${job.step} ${job.outputs[0] ?? job.writes?.[0] ?? job.depfile ?? job.arch ?? ''}`;
}

/** The arguments as the process gets them, with temps in `folder`, or bare if that is empty. */
export function argumentsOf(job: Pick<Job, 'args'>, folder: string, aidFolder = ''): string[] {
  const spell = (part: Part): string => {
    if (typeof part === 'string') return part;
    if ('temp' in part) return folder ? `${folder}/${part.temp}` : part.temp;
    return 'aid' in part ? `${aidFolder}/${part.aid}` : part.text;
  };
  return job.args.map((arg) => partsOf(arg).map(spell).join(''));
}
