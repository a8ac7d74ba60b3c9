import type { DriverCommand, Job, Plan, Reader } from '@offload/plugin';
import { lastValue, pathsIn } from '../command/args.ts';
import { driverEnv, processorFor } from '../command/environment.ts';
import { expandResponseFiles } from '../command/response-file.ts';
import { plainly, routeFlags } from '../flags/understand.ts';
import { filesCompiled, filesLinked } from '../trace/depfile.ts';
import { exploreCompile, exploreLink } from '../trace/failure.ts';
import { libraryFoldersOf, traceLink } from '../trace/link.ts';
import { Gcc, gccObstacle } from './setup.ts';
import { traceGccCompile } from './trace.ts';

const DEPFILE = 'gcc.d';

/** A host compiler other than clang has no graph to open: its command is one job. */
export async function planGccCommand(
  { compiler, args: given, output, unit, env: userEnv }: DriverCommand,
  reader: Reader,
): Promise<Plan> {
  const [tool = '', ...args] = expandResponseFiles([...compiler, ...given], reader);
  const env = driverEnv(userEnv);
  const gcc = new Gcc(tool, args, env, reader);
  const linkerName = `ld${args.findLast((arg) => arg.startsWith('-fuse-ld='))?.replace('-fuse-ld=', '.') ?? ''}`;
  const helpers = await (unit ? gcc.programs('cc1', 'cc1plus', 'as') : gcc.programs('collect2', 'lto1', linkerName));
  const obstacle = gccObstacle(args, reader);
  const routed = routeFlags(args);
  const linkerArgs = expandResponseFiles(routed.linker, reader);

  const job: Job = {
    step: unit ? 'compile' : 'link',
    tool,
    helpers,
    args: [
      ...args,
      ...(unit
        ? ['-MD', '-MT', 'x', '-MF', { temp: DEPFILE }]
        : ['-Xlinker', ['--dependency-file=', { temp: DEPFILE }]]),
    ],
    env,
    inputs: [...args, ...linkerArgs].flatMap(pathsIn).filter((path) => path !== output && reader.peek(path) === 'file'),
    outputs: [],
    writes: [output],
    depfile: DEPFILE,
    responseFile: true,
    // What `native` means is not in the key.
    uncached: obstacle !== undefined || processorFor(args) !== undefined,
    effort: 500,
  };
  const plan: Plan = { jobs: [job], ...(obstacle && plainly(obstacle)) };
  if (!unit) {
    const folders = [
      ...libraryFoldersOf(routed.compiler),
      ...(await gcc.libraryFolders()),
      ...libraryFoldersOf(linkerArgs),
    ];
    const link = { args: [...routed.compiler, ...linkerArgs], folders, linker: helpers.at(-1) };
    return {
      ...plan,
      trace: (_, run, reader) => traceLink({ ...link, read: filesLinked(run, reader) }, reader),
      explore: (_job, _run, reader) => exploreLink(link.args, folders, reader),
    };
  }
  const search = await gcc.includePath(routed.compiler, lastValue(args, '-x') ?? 'c++');
  return {
    ...plan,
    trace: (_, run, reader) =>
      traceGccCompile({ args: routed.compiler, env, search, read: filesCompiled(run) }, reader),
    explore: (_, run, reader) => exploreCompile([unit.source, ...filesCompiled(run)], routed.compiler, search, reader),
  };
}
