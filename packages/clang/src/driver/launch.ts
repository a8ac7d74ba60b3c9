import { readFileSync } from 'node:fs';
import { basename, dirname, relative } from 'node:path';
import {
  driverEnv,
  expandResponseFiles,
  findFlag,
  formatDepfile,
  includePathOf,
  isWithin,
  lastValue,
  parseDepfile,
  valuesOf,
} from '@offload/cc';
import {
  type Job,
  type LaunchedCommand,
  type OpenedCommand,
  type PassThrough,
  type Plan,
  type Reader,
  shortName,
  under,
} from '@offload/plugin';
import { isCc1, splitCc1 } from './cc1.ts';
import { outputsOf } from './jobs.ts';
import { askDriver, type Listing, listJobs, MARK } from './listing.ts';
import { findObstacle } from './obstacles.ts';
import { planListing } from './plan.ts';

const NOT_A_BUILD =
  /^(?:-|-E|-M|-MM|-v|-###|-fsyntax-only|-MJ.*|--?(?:version|help|help-hidden|save-temps.*|print-.*|dump(?:machine|version).*)|--analyze|-fuse-cuid=random|-fproc-stat-report.*)$/;
const CONFIGURE_PROBE =
  /(?:^|\/)(?:conftest\.\w+$|CMake(?:Tmp|Scratch)\/|CMake\w*Compiler(?:Id|ABI)|meson-private\/)|\bcmTC_\w+/;

/** Opens a command that another build tool gave us, or says why it must go to its compiler untouched. */
export async function openCommand(options: LaunchedCommand, reader: Reader): Promise<OpenedCommand | PassThrough> {
  const { program: compiler, args: given } = options;
  const expanded = expandResponseFiles(given, reader);
  const flag = findFlag(expanded, NOT_A_BUILD);
  if (flag !== undefined) return { passThrough: `${flag} is not a build of files` };
  if (findFlag(expanded, CONFIGURE_PROBE)) return { passThrough: 'it is a configure probe' };

  const args = options.baseDir ? rebased(expanded, options.baseDir, reader.root) : expanded;
  const argv = [compiler, ...args];
  const env = { ...driverEnv(options.env), ...(options.env.PWD && !options.baseDir ? { PWD: options.env.PWD } : {}) };
  // A script may choose its clang command by anything, so it is asked each time, in the caller's environment.
  const isScript =
    readFileSync(under(reader.root, compiler)).subarray(0, 2).toString() === '#!' ||
    basename(compiler).startsWith('hipcc');
  const answer = await (isScript
    ? listJobs(argv, options.env as Record<string, string>, reader)
    : askDriver(argv, env, reader));
  if (answer.status !== 0 || answer.version === undefined) return { passThrough: 'the driver refuses it' };
  const obstacle = findObstacle(answer);
  if (obstacle) return { passThrough: obstacle.reason };

  const [output, ...others] = answer.commands.flatMap(outputsOf).filter((path) => !path.includes(MARK));
  if (output === undefined) return { passThrough: 'it has no output' };
  if ([output, ...others].some((path) => reader.peek(path) === 'other' || reader.peek(dirname(path)) === 'absent'))
    return { passThrough: 'its output is not a file' };
  const compiles = answer.commands.filter((line) => line[1] === '-cc1');
  if (compiles.some((line) => lastValue(line, '-dependency-file') === '-'))
    return { passThrough: 'its depfile is standard output' };

  const listing = findFlag(args, /^-(?:cuid|fuse-cuid)=/)
    ? answer
    : withPinnedCuids(answer, output, reader.root, options.baseDir);
  return {
    outputs: [output, ...others],
    source: compiles[0]?.at(-1),
    color: compiles.some((line) => line.includes('-fcolor-diagnostics')),
    plan: async (reader) => withDepfiles(await planListing(listing, { env, exact: options.exact }, reader), compiles),
    // For any other tool that fails, and for a crash, the driver has words and an exit status of its own.
    speaksForCompiler: (job, exitStatus) => isCc1(job) && exitStatus === 1,
  };
}

/** Rewrites the command itself, not just its key, so that what is cached is what was run. */
function rebased(args: readonly string[], baseDir: string, cwd: string): string[] {
  const rebase = (arg: string, index: number): string => {
    // The caller looks its target up by this name, and a define is the user's text.
    if (/^-(?:M[TQ]|D|rpath|Xlinker)$/.test(args[index - 1] ?? '')) return arg;
    const [, option = '', path] = /^(-I|-L|-isystem|-iquote|-idirafter|-include|--sysroot=|)(\/.*)$/s.exec(arg) ?? [];
    if (path === undefined || !isWithin(`${path}/`, [baseDir])) return arg;
    const near = relative(cwd, path) || '.';
    return option + (/^[-@]/.test(near) ? `./${near}` : near);
  };
  if (!isWithin(`${cwd}/`, [baseDir])) return [...args];
  return ['--start-no-unused-arguments', '-ffile-compilation-dir=.', '--end-no-unused-arguments', ...args.map(rebase)];
}

/** The driver's own `-cuid` changes with the list of archs, which would tie each arch's key to the others. */
function withPinnedCuids(listing: Listing, output: string, cwd: string, baseDir: string | undefined): Listing {
  // A device link's script already names the ones that the driver chose.
  if (listing.script) return listing;
  const folder = baseDir && isWithin(`${cwd}/`, [baseDir]) ? relative(baseDir, cwd) : cwd;
  const pin = (line: string[]): string[] =>
    line.map((arg) => (arg.startsWith('-cuid=') ? `-cuid=${shortName([folder, line.at(-1), output])}` : arg));
  return { ...listing, commands: listing.commands.map(pin) };
}

/** Writes each depfile that the caller asked for, as the union of what the host and all archs read. */
function withDepfiles(plan: Plan, compiles: string[][]): Plan {
  const requests = new Map(
    compiles.flatMap((line) => valuesOf(line, '-dependency-file').map((path) => [path, line] as const)),
  );
  if (requests.size === 0) return plan;

  const keepingDepfile = (job: Job): Job => ({
    ...job,
    outputs: isCc1(job) && job.depfile ? [...job.outputs, job.depfile] : job.outputs,
    fallback: job.fallback && { ...job.fallback, job: keepingDepfile(job.fallback.job) },
  });
  const write = async (reader: Reader, fetch: (temp: string) => Promise<string>): Promise<Record<string, string>> => {
    const files: Record<string, string> = {};
    for (const [path, line] of requests) {
      // The host's list comes first, in the order that plain clang would write it.
      const jobs = plan.jobs.filter((job) => isCc1(job) && job.depfile && splitCc1(job).input === line.at(-1));
      const lists = await Promise.all(
        [...jobs.filter((job) => !job.arch), ...jobs.filter((job) => job.arch)].map(async (job) =>
          parseDepfile(readFileSync(await fetch(job.depfile ?? ''), 'utf8')),
        ),
      );
      const { system, angled, quoted } = includePathOf(line);
      // A header counts as the user's when one of their folders is at least as near to it as any system folder.
      const own = [dirname(line.at(-1) ?? ''), ...quoted, ...angled.filter((folder) => !system.includes(folder))];
      const nearness = (file: string, folders: string[]): number =>
        Math.max(0, ...folders.filter((folder) => isWithin(file, [folder])).map((folder) => folder.length));
      const isWanted = (file: string): boolean =>
        reader.peek(file) === 'file' &&
        !file.includes('offload-preamble') &&
        (line.includes('-sys-header-deps') || nearness(file, own) >= nearness(file, system));
      files[path] = formatDepfile(
        valuesOf(line, '-MT'),
        [...new Set(lists.flat())].filter(isWanted),
        line.includes('-MP'),
      );
    }
    return files;
  };
  return {
    ...plan,
    jobs: plan.jobs.map(keepingDepfile),
    next: async (reader, fetch) => ({ jobs: [], write: await write(reader, fetch), next: plan.next }),
  };
}
