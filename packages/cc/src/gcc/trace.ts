import { dirname } from 'node:path';
import type { Reader, Trace } from '@offload/plugin';
import { valuesOf } from '../command/args.ts';
import { type Compile, traceCompile } from '../trace/compile.ts';
import { isWithin, noteMiss, pathIn } from '../trace/include-path.ts';
import { scanSource } from '../trace/source-scan.ts';

/** Like any compile's trace, with what GCC leaves out of its depfile. */
export async function traceGccCompile(compile: Omit<Compile, 'family'>, reader: Reader): Promise<Trace> {
  const { args, env, search, read } = compile;
  const found = await traceCompile({ ...compile, family: 'gcc' }, reader);
  const [source = ''] = read;

  // A precompiled header may stand in for the first include, wherever that is looked for.
  const forced = ['stdc-predef.h', ...valuesOf(args, '-include')].map((name) => ({ name, from: '.' }));
  const own = scanSource(reader.text(source) ?? '').includes.map(({ name }) => ({ name, from: dirname(source) }));
  const precompiled = [...forced, ...own].find(({ name, from }) =>
    [from, ...search.quoted, ...search.angled].some((folder) => {
      noteMiss(folder, `${name}.gch`, reader);
      return reader.peek(pathIn(folder, `${name}.gch`)) !== 'absent';
    }),
  );
  if (precompiled) return { ...found, volatile: `GCC doesn't say all that ${precompiled.name}.gch depends on` };

  const isTimed = (path: string): boolean =>
    !isWithin(path, search.system) && !!reader.text(path)?.includes('__TIMESTAMP__');
  const timed = env.SOURCE_DATE_EPOCH ? read.find(isTimed) : undefined;
  return timed ? { ...found, volatile: `${timed} uses __TIMESTAMP__, which GCC takes from the file's mtime` } : found;
}
