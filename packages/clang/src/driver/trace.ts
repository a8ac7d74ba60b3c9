import type { Job, Reader, Run, Trace } from '@offload/core';
import { isCc1 } from '../../../cc/src/command/args.ts';
import { parseDepfile, parseLinkerDepfile } from '../../../cc/src/trace/depfile.ts';
import { exploreCompile, exploreLink } from '../../../cc/src/trace/failure.ts';
import { foreignHeaderIn } from '../rewrites/preamble.ts';
import { searchPathOf } from '../../../cc/src/trace/include-path.ts';
import { traceCompile } from '../../../cc/src/trace/compile.ts';
import { libraryFoldersOf, traceLink } from '../../../cc/src/trace/link.ts';

export function filesCompiled({ depfile, isTemp }: Run): string[] {
  return parseDepfile(depfile).filter((path) => !isTemp(path));
}

export function filesLinked({ depfile, isTemp }: Run, reader: Reader): string[] {
  return parseLinkerDepfile(depfile, (path) => reader.peek(path) === 'file').filter((path) => !isTemp(path));
}

/** The tracer for the jobs of clang's driver. */
export async function trace(job: Job, run: Run, reader: Reader): Promise<Trace> {
  if (!isCc1(job)) return traceLink(filesLinked(run, reader), job.args, libraryFoldersOf(job.args), reader);
  const read = filesCompiled(run);
  const found = await traceCompile(
    { args: job.args, env: job.env ?? {}, search: searchPathOf(job.args), read },
    reader,
  );
  return { ...found, remark: foreignHeaderIn(job, read, reader) };
}

export function explore(job: Job, run: Run, reader: Reader): void {
  if (job.step === 'link') exploreLink(job.args, libraryFoldersOf(job.args), reader);
  else if (job.depfile) {
    const source = isCc1(job) ? job.args.at(-1) : job.args[job.args.lastIndexOf('-c') + 1];
    exploreCompile(
      [...(typeof source === 'string' ? [source] : []), ...filesCompiled(run)],
      job.args,
      searchPathOf(job.args),
      reader,
    );
  }
}
