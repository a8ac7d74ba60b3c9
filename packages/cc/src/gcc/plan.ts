import { type DriverCommand, findProgram, type Job, type Plan, type Reader, under } from '@offload/plugin';
import { findFlag, lastValue } from '../command/args.ts';
import { driverEnv, type JobEnv } from '../command/environment.ts';
import { expandResponseFiles } from '../command/response-file.ts';
import { traceCompile } from '../trace/compile.ts';
import { filesCompiled, filesLinked } from '../trace/depfile.ts';
import { exploreCompile, exploreLink } from '../trace/failure.ts';
import { type IncludePath, includePathOf, isWithin } from '../trace/include-path.ts';
import { libraryFoldersOf, traceLink } from '../trace/link.ts';

/** Flags that make GCC write more than its `-o`. */
const SIDE_FILES =
  /^-(?:-coverage|ftest-coverage|fprofile-(?:arcs|generate)|gsplit-dwarf|save-temps|fstack-usage|fdump-|fopt-info|fcallgraph-info|Wl,.*-Map)/;
/** Flags that make it read what no argument names. */
const HIDDEN_INPUTS = /^-(?:fprofile-use|fauto-profile|fbranch-probabilities|fmodules|m(?:arch|cpu|tune)=native)/;

/** A host compiler other than clang has no graph to open: its command is one job. */
export async function planGccCommand(
  { compiler, args: given, output, unit, env: userEnv }: DriverCommand,
  reader: Reader,
): Promise<Plan> {
  const [tool = '', ...args] = expandResponseFiles([...compiler, ...given], reader);
  const env = driverEnv(userEnv);
  const ask = (...question: string[]): Promise<string> =>
    reader.remember(['gcc', tool, question, env], async (reader) => {
      reader.depend(tool);
      const { stdout, stderr } = await reader.run([under(reader.root, tool), ...question], { env });
      return stdout + stderr;
    });
  const layout = args.filter((arg) => /^-(?:m32|m64|-sysroot=|nostdinc|B.|stdlib=)/.test(arg));
  const linker = `ld${args.findLast((arg) => arg.startsWith('-fuse-ld='))?.replace('-fuse-ld=', '.') ?? ''}`;
  const names = unit ? ['cc1', 'cc1plus', 'as'] : ['collect2', 'lto1', linker];
  const programs = await Promise.all(names.map((name) => ask(...layout, `-print-prog-name=${name}`)));

  const depfile = 'gcc.d';
  const hidden = findFlag(args, HIDDEN_INPUTS);
  const job: Job = {
    step: unit ? 'compile' : 'link',
    tool,
    helpers: programs.flatMap((program) => findProgram(program.trim(), env.PATH, reader) ?? []),
    args: [
      ...args,
      ...(unit
        ? ['-MD', '-MT', 'x', '-MF', { temp: depfile }]
        : ['-Xlinker', ['--dependency-file=', { temp: depfile }]]),
    ],
    env,
    inputs: args
      .flatMap((arg) => arg.split(/[=,]/).concat(arg))
      .filter((path) => path !== output && reader.peek(path) === 'file'),
    outputs: [],
    writes: [output],
    depfile,
    responseFile: true,
    uncached: hidden !== undefined || findFlag(args, SIDE_FILES) !== undefined,
    effort: 500,
  };
  const volatile = hidden?.endsWith('native') ? undefined : hidden && `${hidden} reads files that we can't see`;
  if (!unit) {
    const builtIn = /^libraries: =(.*)$/m.exec(await ask(...layout, '-print-search-dirs'))?.[1]?.split(':') ?? [];
    const folders = [...libraryFoldersOf(args), ...builtIn.map((folder) => folder.replace(/\/$/, ''))];
    return {
      jobs: [job],
      volatile,
      explore: (_job, _run, reader) => exploreLink(args, folders, reader),
      trace: async (_, run, reader) => traceLink(filesLinked(run, reader), args, folders, reader),
    };
  }
  const search = gccIncludePath(
    args,
    env,
    await ask(...layout, '-E', '-v', '-x', lastValue(args, '-x') ?? 'c++', '/dev/null'),
  );
  const trace: Plan['trace'] = async (_, run, reader) => {
    const read = filesCompiled(run);
    const found = await traceCompile({ args, env, search, read }, reader);
    // GCC's depfile leaves out a precompiled header, and its `__TIMESTAMP__` ignores SOURCE_DATE_EPOCH.
    const isHidden = (path: string): boolean =>
      reader.exists(`${path}.gch`) || (!!env.SOURCE_DATE_EPOCH && !!reader.text(path)?.includes('__TIMESTAMP__'));
    const untracked = read.find((path) => !isWithin(path, search.system) && isHidden(path));
    return untracked === undefined ? found : { ...found, volatile: `GCC doesn't say all that ${untracked} depends on` };
  };
  const explore: Plan['explore'] = (_, run, reader) =>
    exploreCompile([unit.source, ...filesCompiled(run)], args, search, reader);
  return { jobs: [job], volatile, trace, explore };
}

function gccIncludePath(args: string[], env: JobEnv, verboseOutput: string): IncludePath {
  const listed = /<\.\.\.> search starts here:\n([\s\S]*?)End of search list/.exec(verboseOutput)?.[1] ?? '';
  const absent = [...verboseOutput.matchAll(/^ignoring nonexistent directory "(.*)"$/gm)].map(
    (match) => match[1] ?? '',
  );
  const builtIn = [...absent, ...listed.split('\n').map((line) => line.trim())].filter(Boolean);
  const fromEnv = env.CPATH?.split(':').map((folder) => `-I${folder || '.'}`) ?? [];
  return includePathOf([...args, ...fromEnv, ...builtIn.flatMap((folder) => ['-internal-isystem', folder])]);
}
