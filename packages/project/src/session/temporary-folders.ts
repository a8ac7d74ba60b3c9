// pip, uv and their back ends build in folders with random names. A compile that differs from an earlier one only in
// those names gets that one's object, byte for byte: what the compiler gives when the names happen to be the old ones.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import {
  type Checkout,
  type Digest,
  digestOfJson,
  type Environment,
  keepReplay,
  type Replay,
  replay,
  type Store,
  writeAtomically,
} from '@offload/core';
import type { OpenedCommand } from '@offload/plugin';
import type { LauncherCall, Replayed } from './launcher-call.ts';

/** When `offload wrap` began, in milliseconds. An older folder was named by someone else, maybe with care. */
export const WRAP_START = 'OFFLOAD_WRAP_START';

const RANDOM_NAMES = [
  // Python's tempfile, under the prefixes of pip and the back ends
  /(?:tmp|pip-[a-z-]+-|build-(?:env|via-sdist)-|\.mesonpy-)[a-z0-9_]{8}(?:\.build-\w+)?/,
  // Where pip and uv unpack a source archive
  /[\w.-]+_[0-9a-f]{32}/,
  /(?<=\/sdists-v\d+\/.*)[\w-]{16,21}(?=\/src\b)/,
  // uv's, and mktemp's
  /\.tmp[A-Za-z0-9]{6}|tmp\.[A-Za-z0-9]{10}/,
];
const RANDOM_NAME = new RegExp(`(?<=/)(?:${RANDOM_NAMES.map(({ source }) => source).join('|')})(?=/|$)`, 'g');
/** File times come from a coarser clock. */
const CLOCK_SLACK_MS = 20;
const OWN_SETTING = /^OFFLOAD_(?:ENV|BASE_DIR|PREAMBLE|PRECOMPILE)$/;

interface Said extends Replayed {
  wrap: string | undefined;
  folders: string[];
  /** The patterns of the variables that the compiler reads, and the digest of those. */
  patterns: string[];
  variables: Digest;
  depfiles: [path: string, text: string][];
}

const namesOf = (folders: readonly string[]): string[] => folders.map((folder) => basename(folder));

/** The folders with random names that these paths or options lead through, and that this build made. */
function foldersIn(texts: readonly string[], env: Environment): string[] {
  const start = Number(env[WRAP_START]) - CLOCK_SLACK_MS;
  const named = texts.flatMap((text) =>
    Array.from(text.matchAll(RANDOM_NAME), ({ 0: name, index }) => text.slice(text.indexOf('/'), index + name.length)),
  );
  return [...new Set(named)].filter((path) => (statSync(path, { throwIfNoEntry: false })?.birthtimeMs ?? 0) >= start);
}

/** With each folder's name replaced by the one at its place in `names`. */
function renamed<T>(value: T, folders: readonly string[], names: readonly string[]): T {
  const old = namesOf(folders);
  const any = new RegExp(old.map((name) => name.replaceAll('.', '\\.')).join('|') || '(?!)', 'g');
  return JSON.parse(JSON.stringify(value).replace(any, (name) => names[old.indexOf(name)] ?? name));
}

function digestWithout(folders: readonly string[], value: unknown): Digest {
  const blanks = folders.map((_, index) => `\\u0000${index}`);
  return digestOfJson(renamed(value, folders, blanks));
}

function identify({
  words,
  env,
  version,
}: LauncherCall): { folders: string[]; key: Digest; conditions: Digest } | undefined {
  if (!env[WRAP_START]) return undefined;
  const texts = [process.cwd(), ...words];
  // Under build isolation the PATH has one too, even where the command has none.
  const folders = foldersIn([...texts, ...(env.PATH ?? '').split(':')], env);
  if (folders.length === 0) return undefined;
  return { folders, key: digestWithout(folders, ['anywhere', texts]), conditions: digestOfJson(version) };
}

export function variablesOf(env: Environment, patterns: readonly string[], folders: readonly string[] = []): Digest {
  const [isRead, named] = [new RegExp([OWN_SETTING.source, ...patterns].join('|')), env.OFFLOAD_ENV?.split(/[\s,]+/)];
  const entries = Object.entries(env).filter(([name]) => isRead.test(name) || named?.includes(name));
  return digestWithout(folders, entries.sort());
}

export function replayAcrossFolders(
  store: Store,
  call: LauncherCall,
  fit: (last: Replay<Said>) => Replay<Said> | undefined,
): Replayed | undefined {
  const identity = identify(call);
  if (!identity) return undefined;
  const { folders, key, conditions } = identity;
  const wrap = call.env[WRAP_START];
  const said = replay<Said>(store, process.cwd(), key, conditions, (last) => {
    const { patterns, variables, folders: old } = last.said;
    if (old.length !== folders.length || variables !== variablesOf(call.env, patterns, folders)) return undefined;
    // Two copies within one build may be linked together, and then their IDs must differ.
    if (last.said.wrap === wrap && old.some((path) => !folders.includes(path) && existsSync(path))) return undefined;
    const moved = renamed(last, old, namesOf(folders));
    return fit({ ...moved, said: { ...moved.said, wrap } });
  });
  for (const [path, text] of said?.depfiles ?? []) writeAtomically(path, Buffer.from(text, 'latin1'));
  return said;
}

export function keepAcrossFolders(
  store: Store,
  checkout: Checkout,
  call: LauncherCall,
  { source, outputs: [object], variables: read }: OpenedCommand,
  { reads, outputs, said }: { reads: Digest[]; outputs: string[]; said: Replayed },
): void {
  const identity = identify(call);
  const others = outputs.filter((path) => path !== object);
  if (!identity || !source || !read || !others.every((path) => path.endsWith('.d'))) return;
  const { folders, key, conditions } = identity;
  if (needsItsFolder(call, object, namesOf(folders))) return;
  const patterns = read.map(({ source }) => source);
  const own: Said = {
    ...said,
    wrap: call.env[WRAP_START],
    folders,
    patterns,
    variables: variablesOf(call.env, patterns, folders),
    depfiles: others.map((path) => [path, readFileSync(path, 'latin1')]),
  };
  keepReplay(store, checkout, key, { conditions, reads, outputs: [object], said: own });
}

/** A build may run a program that looks for its data in the folder. And `native` ties an object to this machine. */
function needsItsFolder({ words, env }: LauncherCall, object: string, names: readonly string[]): boolean {
  const flags = [...words, env.NVCC_PREPEND_FLAGS ?? '', env.NVCC_APPEND_FLAGS ?? ''];
  const macros = flags.filter(
    (word, index) => /(?:^|[\s,=])(?:-D|--define-macro)/.test(word) || flags[index - 1] === '-D',
  );
  const hasName = (text: string | Buffer): boolean => names.some((name) => text.includes(name));
  if (macros.some(hasName) || flags.some((word) => /\bnative\b/.test(word) && !word.includes('/'))) return true;
  const bytes = readFileSync(object);
  return bytes.includes('\0main\0') && hasName(bytes);
}
