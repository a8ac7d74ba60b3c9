import { gccDepfileArgs, textOf, valuesOf } from '@offload/cc';
import type { Arg, Job, Reader } from '@offload/plugin';
import { type HostCompiler, prefixOf, searchOf } from '../driver/trace.ts';
import { unusualFlag } from './allowed.ts';
import { DIGEST_HEAD, HEAD, JOIN_HEAD } from './head-text.ts';

const FORCED = 'cuda_runtime.h';
/** Unlike the others, these are read anew each time that they are included. */
const UNGUARDED = ['assert.h', 'cassert'];

/**
 * Most of a preprocessor run goes into the toolkit's and the standard headers that a source starts with: its head. So keep
 * their text and their macros, once for each arch, run the preprocessor on the rest alone, and join the two. Same bytes.
 */
export function reuseHeads(jobs: Job[], host: HostCompiler, reader: Reader): Job[] | string {
  const passes = jobs.filter((job) => job.step === 'preprocess' && valuesOf(job.args, '-include')[0] === FORCED);
  const flag = passes.map(unusualFlag).find(Boolean);
  return flag ?? jobs.map((job) => (passes.includes(job) ? withHead(job, host, reader) : job));
}

function withHead(job: Job, host: HostCompiler, reader: Reader): Job {
  const search = searchOf(job, host);
  // A header that the user forces in comes before the source's own includes, and may define anything.
  const isForced = job.args.filter((arg) => typeof arg === 'string' && arg.startsWith('-include')).length > 1;
  const found = isForced ? undefined : prefixOf(job, host, reader);
  const isDefined = (guard: string): boolean => textOf(job.args).some((arg) => arg.includes(guard));
  const prefix = found && !found.guards.some(isDefined) ? found : { headers: [], guards: [] };
  const end = prefix.headers.findIndex((name) => UNGUARDED.includes(name));
  const headers = prefix.headers.slice(0, end < 0 ? undefined : end).filter((name) => name !== FORCED);

  const forced = job.args.indexOf(FORCED) - 1;
  const options = job.args.slice(0, job.args.lastIndexOf('-o') - 1);
  const ownOptions = options.filter(
    (arg, index) => index === forced || index === forced + 1 || ![arg, options[index - 1]].includes('-include'),
  );
  const preprocess = (dump: string, output: string): Job => ({
    ...job,
    step: 'headers',
    args: [...ownOptions, dump, { temp: HEAD.source }, '-o', { temp: output }, ...gccDepfileArgs(HEAD.depfile)],
    given: { [HEAD.source]: `${headers.map((name) => `#include <${name}>\n`).join('')}__COUNTER__\n` },
    inputs: [],
    outputs: [output],
    depfile: HEAD.depfile,
  });
  const aid: Job = {
    ...preprocess('-dD', HEAD.text),
    outputs: [HEAD.text, HEAD.macros, HEAD.facts],
    aid: preprocess('-dM', HEAD.finalMacros),
    amend: { builtIn: DIGEST_HEAD, args: [{ temp: HEAD.text }, { aid: HEAD.finalMacros }, ...search.angled] },
  };

  const [text = ''] = job.outputs;
  const ahead: Arg[] = [['-I', { aid: HEAD.shadows }]];
  const guards = headers.length > 0 ? prefix.guards : [];
  return {
    ...job,
    args: [...ahead, ...job.args.toSpliced(forced, 2, ['-include', { aid: HEAD.macros }])],
    aid,
    amend: { builtIn: JOIN_HEAD, args: [{ temp: text }, { temp: job.depfile ?? '' }, { aid: HEAD.text }, ...guards] },
    effort: 20,
    // Only the plain run has the right chain of includes for a message.
    fallback: { job, pattern: '[^]' },
  };
}
