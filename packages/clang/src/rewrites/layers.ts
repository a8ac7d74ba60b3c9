// A preamble is up to three precompiled headers, each on top of the last, which sources share as far as they agree.
import { isAbsolute } from 'node:path';
import { type FoundPrefix, includePathOf, isStandardHeader, isWithin, lookUp, valuesOf, without } from '@offload/cc';
import { type Arg, filesReadBy, type Job, type Reader, type Runner, type Shared, toolOf } from '@offload/plugin';
import { FORCED_WRAPPER, splitCc1, toolchainFolders, withoutDepfile } from '../driver/cc1.ts';
import { unfitnessIn } from './carry-over.ts';
import { MAKING_HERE } from './own-header.ts';

const PCH = 'offload-preamble.pch';
export const PCH_SOURCE = 'offload-preamble.h';
const PCH_OPTIONS = ['-fno-pch-timestamp', '-fvalidate-ast-input-files-content'];
const SHADOWED = "a header of the project shadows one of the SDK's";

/** What one layer holds. */
export interface Layer {
  /** The text of `PCH_SOURCE`. Each header keeps its line number in whichever layer it is, so that a message tells which. */
  includes: string;
  /** Clang's own header for the language. */
  wrapper?: string;
  /** The project's header that follows the includes. */
  own?: string;
}

/** From the bottom up. None if the source starts with no header that may be precompiled. */
export function layersFor(job: Job, { headers, own }: FoundPrefix): Layer[] {
  const wrapper = valuesOf(job.args, '-include').find((name) => FORCED_WRAPPER.test(name));
  const bottom: Layer[] = wrapper ? [{ includes: '', wrapper }] : [];
  // A device constant of one layer that the next instantiates becomes a host variable. So the SDK's headers share a
  // layer, and the project's shares it too.
  if (own) return [...bottom, { includes: includeLines(headers), own }];
  const throughSdk = headers.findLastIndex((header) => !isStandardHeader(header)) + 1;
  const layer = (from: number, to: number): Layer[] =>
    from < to ? [{ includes: '\n'.repeat(from) + includeLines(headers.slice(from, to)) }] : [];
  return [...bottom, ...layer(0, throughSdk), ...layer(throughSdk, headers.length)];
}

/** Precompiles the layers, or finds them made. Gives a reason if they can't stand for the headers. */
export async function makeLayers(runner: Runner, job: Job, layers: readonly Layer[]): Promise<Shared[] | string> {
  const make = async (anyCheckout: boolean): Promise<Shared[] | string> => {
    const made: Shared[] = [];
    for (const layer of layers) {
      const own = precompile(job, layer, made.at(-1));
      const shared = await runner.shared(anyCheckout ? portable(own) : own, { anyCheckout });
      const fault = await faultIn(shared, layer, job, runner.reader);
      if (fault) return fault;
      if (anyCheckout && (await isShadowed(shared, job, runner.reader))) return SHADOWED;
      made.push(shared);
    }
    return made;
  };
  const forAll = layers.every(({ own }) => !own) && isPortable(job) ? await make(true) : undefined;
  return Array.isArray(forAll) ? forAll : make(false);
}

async function faultIn(shared: Shared, { own }: Layer, job: Job, reader: Reader): Promise<string | undefined> {
  if (!shared.ok) return "the headers don't compile alone";
  const unfitness = unfitnessIn(shared.stderr);
  // The warnings of a project's header are printed before those of each job that uses it. The SDK's have no such place.
  if (unfitness || own) return unfitness;
  if (shared.stderr) return "the SDK's headers give a warning";
  return (await holdsOnlySdk(shared, job, reader)) ? undefined : SHADOWED;
}

export function pchOf({ folder }: Shared): string {
  return `${folder}/${PCH}`;
}

export function usingPch(below: Shared | undefined): string[] {
  return [...PCH_OPTIONS, ...(below ? ['-include-pch', pchOf(below)] : [])];
}

/** A job's options without those that belong to one source, so that sources can share the result. */
export function sharedOptions(job: Job): Arg[] {
  const options = without(
    withoutDepfile(splitCc1(job).options),
    ['-o', '-main-file-name', '-mlink-builtin-bitcode', '-fcuda-include-gpubinary', '-include', '-imacros', '-dumpdir'],
    /^-(?:cuid=|emit-obj$|emit-llvm|S$|disable-llvm-passes$)/,
  );
  return options.filter((arg) => !Array.isArray(arg));
}

export function includeLines(headers: readonly string[]): string {
  return headers.map((header) => `#include <${header}>\n`).join('');
}

/** A header of the project is the main file, since only so does it keep the name that the source finds it by. */
function precompile(job: Job, { includes, wrapper, own }: Layer, below: Shared | undefined): Job {
  const source = { temp: PCH_SOURCE, content: includes };
  return {
    step: 'preamble',
    arch: job.arch,
    tool: job.tool,
    env: job.env,
    args: [
      ...sharedOptions(job),
      ...(wrapper ? ['-include', wrapper] : []),
      ...(own ? [...MAKING_HERE, '-include', source] : []),
      ...usingPch(below),
      ...['-emit-pch', '-o', { temp: PCH }, '-x', splitCc1(job).language, own ?? source],
    ],
    inputs: below ? [pchOf(below)] : [],
    outputs: [PCH],
    responseFile: true,
    effort: 1000,
  };
}

function isOwnFolder(args: readonly Arg[], index: number): boolean {
  return args[index] === '-I' && !isAbsolute(String(args[index + 1]));
}

function withoutOwnFolders(args: readonly Arg[]): Arg[] {
  return args.filter((_, index) => !isOwnFolder(args, index) && !isOwnFolder(args, index - 1));
}

/** Whether nothing ties a job's layers to this project but its `-I` folders and its stubs for the SDK. */
function isPortable(job: Job): boolean {
  const kept = withoutOwnFolders(sharedOptions(job));
  const { quoted, angled, embed } = includePathOf(without(kept, ['-idirafter']));
  const named = filesReadBy(job).filter((path) => kept.some((arg) => String(arg).endsWith(path)));
  return [toolOf(job), ...toolchainFolders(job.args), ...quoted, ...angled, ...embed, ...named].every(isAbsolute);
}

function portable(layer: Job): Job {
  const args = without(withoutOwnFolders(layer.args), [], /^-f\w+-compilation-dir=/);
  return { ...layer, args: args.toSpliced(1, 0, ...MAKING_HERE) };
}

/** Whether one of the project's folders, which a portable layer was made without, has a file that the layer asked for. */
function isShadowed(layer: Shared, { args }: Job, reader: Reader): Promise<boolean> {
  const own = args.filter((_, index) => isOwnFolder(args, index - 1)).map(String);
  const { quoted, angled } = includePathOf(withoutOwnFolders(args));
  return reader.remember(['shadowed layer', layer.id, own], (reader) =>
    layer.paths().some((path) => {
      const found = reader.peek(path);
      const folders = found === 'other' ? [] : [...quoted, ...angled].filter((folder) => isWithin(path, [folder]));
      const names = folders.map((folder) => (folder === '.' ? path : path.slice(folder.length + 1)));
      // An absent folder stands for all that was looked for in it.
      return names.some(
        (name) =>
          lookUp(name, own, reader) !== undefined ||
          (found === 'absent' && own.some((folder) => reader.peek(`${folder}/${name}`) === 'other')),
      );
    }),
  );
}

/** A project's header can get into a toolchain's layer by shadowing one that the SDK includes. */
function holdsOnlySdk(layer: Shared, job: Job, reader: Reader): Promise<boolean> {
  const { args } = job;
  const builtIn = toolchainFolders(args);
  const { quoted, angled } = includePathOf(args);
  const isForeign = (path: string): boolean =>
    isWithin(path, ['.', ...quoted, ...angled]) &&
    !isWithin(path, builtIn) &&
    path !== job.tool &&
    !filesReadBy(job).includes(path);
  return reader.remember(['foreign header', layer.id, builtIn, quoted, angled], (reader) =>
    layer.paths().every((path) => !isForeign(path) || reader.peek(path) !== 'file' || reader.text(path) === ''),
  );
}
