import { without } from '@offload/cc';
import { type Job, type Reader, toolIdentity } from '@offload/plugin';
import { splitCc1 } from '../driver/cc1.ts';
import { ARCH_FLAGS, ARCH_OPTIONS, allOptions, listingIn, succeeded, withHeaders, wrapperOf } from './headers-alone.ts';
import type { ProjectFile } from './project-files.ts';

/**
 * Clang instantiates templates at the end of a source, where argument-dependent lookup sees all of it. One that is
 * instantiated in a preamble would silently miss a better overload that the project adds for the SDK's types. This
 * says why the project may have one.
 */
export async function lateOverloadIn(
  files: ReadonlyMap<string, ProjectFile>,
  job: Job,
  headers: readonly string[],
  reader: Reader,
): Promise<string | undefined> {
  const own = new Set([...files.values()].flatMap((file) => file.classes));
  const named = new Map<string, string>();
  for (const [path, { computes, reopens, functions }] of files) {
    if (computes) return `${path} has a computed include`;
    if (reopens) return `${path} adds to the namespace ${reopens}`;
    for (const { name, types } of functions) {
      // No template in a preamble has been given one of the project's types.
      if (types.some((type) => own.has(type))) continue;
      if (/^operator\b/.test(name)) return `${path} may overload ${name} for the SDK's types`;
      named.set(name, path);
    }
  }
  if (named.size === 0) return undefined;
  const called = new Set((await namesCalledIn(job, headers, reader)).split(' '));
  const [name, path] = [...named].find(([name]) => called.has(name)) ?? [];
  return name && `${path} may overload ${name} for the SDK's types`;
}

/** The functions that the toolchain's headers in a prefix call or declare without a namespace, separated by spaces. */
async function namesCalledIn(job: Job, headers: readonly string[], reader: Reader): Promise<string> {
  const options = allOptions(job);
  const identity = await toolIdentity(job.tool, job.env, reader);
  const keyed = without(options, ARCH_OPTIONS, ARCH_FLAGS);
  return reader.remember(
    ['names called', identity, job.env, splitCc1(job).language, keyed, wrapperOf(job), headers],
    (reader) =>
      withHeaders(job, options, headers, undefined, reader, async ({ folder, including, compile, note }) => {
        const text = await compile([...including, '-E', '-P', '-w', '-o', '-', ...listingIn(`${folder}/d`)]);
        succeeded(text);
        await note(`${folder}/d`);
        return [...new Set(text.stdout.match(/(?<![\w.]|::|->)(?!__)\w+(?=\s*\()/g))].join(' ');
      }),
  );
}
