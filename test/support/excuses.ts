import { dirname } from 'node:path';
import { follow, isBelow } from './coverage.ts';

const SDK = /^\/(?:usr\/local|usr\/lib|opt)\/(?:cuda|rocm)[^/]*/;
const INSTALLATION = /^\/usr\/(?:lib\/llvm-\d+|lib\w*\/gcc(?:-cross)?|libx?32|[\w-]+-linux-gnu)(?:\/|$)|^\/libx?32$/;
const GCC_LAYOUT = /^\/usr\/lib\w*\/(?:[\w-]+-linux-gnu\/)*(?:\d+\/?)?(?:specs|lib|[\w-]+-linux-gnu)?$/;

/** The looks that can't change a result, unless the system or the compiler is installed anew. `path` is the real one. */
const EXCUSES = {
  "the kernel's own files": ({ spelt }) => /^\/(?:proc|dev|sys)\//.test(spelt),
  'the language of messages, which jobs never set': ({ path }) => /^\/usr\/(?:lib|share)\/locale|\/gconv\//.test(path),
  "the time zone, which only the clock's macros use, and those always run": ({ spelt }) => spelt === '/etc/localtime',
  'the shell through which nvcc starts its steps; our jobs start without one': ({ spelt }) => spelt === '/bin/sh',
  "the loader's search for a tool's libraries; those that it finds must be on record": ({ kind, loading }) =>
    loading && kind !== 'read',
  'GNU ld repeats that search for what shared libraries need, to check their symbols': ({ kind, path }) =>
    /\/etc\/ld\.so\.conf/.test(path) || (kind === 'missed' && /\.so\.\d+$/.test(path)),
  'which distribution this is': ({ path }) =>
    /^\/(?:etc|usr\/lib)\/\w+[-_](?:release|version)$|^\/etc\/env\.d\/gcc$|^\/opt\/rh$/.test(path),
  'an SDK that the driver did not pick': ({ path }, named) =>
    SDK.test(path) && !named.some((word) => isBelow(word, SDK.exec(path)[0])),
  'GCC installations that it did not pick, and the layouts that other systems give a compiler': ({ kind, path }) =>
    kind === 'missed'
      ? INSTALLATION.test(path) || GCC_LAYOUT.test(path)
      : kind === 'saw' && /\/crtbegin\.o$/.test(path),
  "GCC's collect2 finds nm and strip, and runs neither on ELF": ({ kind, path }) =>
    kind !== 'read' && /[/-]g?(?:nm|strip)$/.test(path),
};

const INCLUDE_FLAG = /^-(?:I|iquote|idirafter|(?:internal-(?:externc-)?|c-|cxx-)?isystem)(.*)/;
const BUILT_IN_INCLUDES = /^\/usr\/(?:local\/)?include\/|\/(?:clang|gcc\/[^/]+)\/[\d.]+\/include\/(?!c\+\+$)/;
/** GCC's lto-wrapper tries to open each of its arguments, also this option. Only an LTO object of that name would count. */
const LTO_OPTION = /\/-flinker-output=\w+$/;

/** Gives the test of whether a look of this trace needs no fact. No other in the project or on a search path passes. */
export function excusesFor({ words }, root) {
  const real = (path) => {
    const { end, rest } = follow(path.startsWith('/') ? path : `${root}/${path}`);
    return [end, ...rest].join('/');
  };
  const foldersOf = (flag) =>
    words.flatMap((word, index) => (flag.test(word) ? real(flag.exec(word)[1] || words[index + 1]) : []));
  const [includes, libraries] = [foldersOf(INCLUDE_FLAG), foldersOf(/^-L(.*)/)];
  const named = words.flatMap((word) => /^(?:-\w|--[\w-]+=)?(\/.*)/.exec(word)?.[1] ?? []).map(real);

  return (look, { end, rest }) => {
    const path = [end, ...rest].join('/');
    // nvcc's profile leaves an empty entry in LD_LIBRARY_PATH, so the loader's search starts in the project.
    if (look.kind === 'missed' && (look.loading || LTO_OPTION.test(path))) return true;
    if (BUILT_IN_INCLUDES.test(path) || [root, ...includes].some((folder) => isBelow(path, folder))) return false;
    const isLibrary = !look.loading && look.kind !== 'saw' && /\.(?:a|o|bc|so[.\d]*)$/.test(path);
    if (isLibrary && libraries.includes(dirname(path))) return false;
    return Object.values(EXCUSES).some((applies) => applies({ ...look, spelt: look.path, path }, named));
  };
}
