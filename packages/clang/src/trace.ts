import type { Job, Reader, Tracer } from '@offload/core';
import { isCc1 } from './args.ts';
import { parseDepfile, parseLinkerDepfile } from './depfile.ts';
import { foreignHeaderIn } from './rewrites/preamble.ts';
import { searchPathOf } from './search-path.ts';
import { traceCompile } from './trace-compile.ts';
import { libraryFoldersOf, traceLink } from './trace-link.ts';

type Run = Parameters<Tracer>[1];

export function filesCompiled({ depfile, isTemp }: Run): string[] {
  return parseDepfile(depfile).filter((path) => !isTemp(path));
}

export function filesLinked({ depfile, isTemp }: Run, reader: Reader): string[] {
  return parseLinkerDepfile(depfile, (path) => reader.peek(path) === 'file').filter((path) => !isTemp(path));
}

/** The tracer for the jobs of clang's driver. */
export const trace: Tracer = async (job: Job, run, reader) => {
  if (!isCc1(job)) return traceLink(filesLinked(run, reader), job.args, libraryFoldersOf(job.args), reader);
  const read = filesCompiled(run);
  const found = await traceCompile(
    { args: job.args, env: job.env ?? {}, search: searchPathOf(job.args), read },
    reader,
  );
  return { ...found, remark: foreignHeaderIn(job, read, reader) };
};
