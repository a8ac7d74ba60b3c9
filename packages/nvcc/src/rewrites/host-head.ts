import { readFileSync, writeFileSync } from 'node:fs';
import { gccDepfileArgs, isWithin, textOf } from '@offload/cc';
import type { Job, Plan } from '@offload/plugin';
import { asBytes } from '../driver/built-ins.ts';
import { type HostCompiler, searchOf } from '../driver/trace.ts';
import { NAME_UNIT, withoutDeviceCode } from './host-split.ts';
import { withTemps } from './temps.ts';

const CUT_HEAD = 'nvcc-cut-head';
const HEAD = 'offload-host.h';
const REST = 'offload-host.cpp';
const DEPFILE = 'offload-host.d';
/** Precompiling takes about three compiles' time, and saves most of one each time. */
const PAYS_FROM_USE = 3;

/**
 * The host compiler spends most of its time on the headers at the top of cudafe++'s output. Their text is the same for
 * many sources, and after most edits, so precompile it, by its content. Same bytes.
 */
export function precompileHostHead(jobs: Job[], host: HostCompiler): Job[] | string {
  const frontEnd = jobs.find(({ step, amend }) => step === 'cudafe++' && amend);
  const unit = frontEnd?.outputs.find((name) => name.endsWith('.cudafe1.cpp')) ?? '';
  const compile = jobs.find(({ step, args }) => step === 'compile' && args.includes('-S'));
  if (!frontEnd || !compile) return jobs;
  const options = textOf(
    compile.args.slice(0, compile.args.lastIndexOf('-o') - 1).filter((arg) => typeof arg === 'string'),
  );
  if (options.includes('-include')) return '-include';

  const aid: Job = {
    ...compile,
    step: 'headers',
    args: [
      ...options.filter((arg) => arg !== '-S'),
      ...['-x', 'c++-header', { temp: HEAD }, '-o', { temp: `${HEAD}.gch` }, ...gccDepfileArgs(DEPFILE)],
    ],
    uses: [HEAD],
    outputs: [`${HEAD}.gch`],
    depfile: DEPFILE,
    paysFromUse: PAYS_FROM_USE,
  };
  const quick: Job = {
    ...compile,
    args: ['-include', { aid: HEAD }, ...withTemps(compile, { [unit]: REST }).args],
    uses: [...(compile.uses ?? []), HEAD],
    aid,
    amend: {
      builtIn: NAME_UNIT,
      args: [{ temp: compile.outputs[0] ?? '' }, { temp: compile.outputs[0] ?? '' }, REST, unit],
    },
    // Only the whole compile has the right chain of includes for a message.
    fallback: { job: compile, pattern: '[^]', sameBytes: true },
  };
  const folders = [...host.toolkitFolders, ...searchOf(compile, host).system];
  const cutting: Job = {
    ...frontEnd,
    outputs: [...frontEnd.outputs, HEAD, REST],
    amend: { builtIn: CUT_HEAD, args: [{ temp: unit }, { temp: HEAD }, { temp: REST }, ...folders] },
  };
  return jobs.map((job) => (job === frontEnd ? cutting : job === compile ? quick : job));
}

const DIRECTIVE = /^#(?: \d+ "(.*)".*|[ \t]*pragma\b[ \t]*(.*))$/gm;
const SILENCES = /^GCC diagnostic (?:push|pop|ignored)\b/;

/**
 * Cuts cudafe++'s output after the last header from `folders` that comes before the source's own code. A precompiled
 * header forgets pragmas, so the rest repeats those that silence warnings, and the head ends before any other that lasts.
 */
export function cutHead(text: string, folders: readonly string[]): { head: string; rest: string } {
  // It names the source, and so would keep others from sharing the head.
  const firstLine = text.slice(0, text.indexOf('\n') + 1);
  const source = /"(.*)"/.exec(firstLine)?.[1];
  let [end, repeated, silences, visibilities, isInLibrary] = [firstLine.length, '', '', 0, false];
  for (const { 0: line, 1: file, 2: pragma = '', index } of text.matchAll(DIRECTIVE)) {
    if (index === 0) continue;
    if (file !== undefined) {
      const entersLibrary = file !== source && isWithin(file, folders);
      if (isInLibrary && !entersLibrary && visibilities === 0) [end, repeated] = [index, silences];
      if (file === source) break;
      isInLibrary = entersLibrary;
    } else if (SILENCES.test(pragma)) silences += `${line}\n`;
    else if (/^GCC visibility /.test(pragma)) visibilities += pragma.includes('push') ? 1 : -1;
    else if (!/^unroll\b/.test(pragma)) break;
  }
  return { head: text.slice(firstLine.length, end), rest: firstLine + repeated + text.slice(end) };
}

export const hostHeadBuiltIns: NonNullable<Plan['builtIns']> = {
  [CUT_HEAD]([unit = '', headFile = '', restFile = '', ...folders]) {
    const text = withoutDeviceCode(readFileSync(unit, 'latin1'));
    const { head, rest } = cutHead(text, folders.map(asBytes));
    writeFileSync(unit, text, 'latin1');
    writeFileSync(headFile, head, 'latin1');
    writeFileSync(restFile, rest, 'latin1');
    return undefined;
  },
};
