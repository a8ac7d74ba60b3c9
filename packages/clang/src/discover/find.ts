import { realpathSync } from 'node:fs';
import { basename, delimiter } from 'node:path';
import { findProgram, Problem, type Reader, under } from '@offload/core';
import { searchPath, type UserEnv } from '../../../cc/src/command/environment.ts';

/** A compiler that the user chose, and the key or variable that names it. */
export interface NamedCompiler {
  command: string;
  where: string;
}

/** A compiler's path, with any flags that came with its name. */
export type Compiler = [path: string, ...flags: string[]];

const CLANG = /^(?:amd)?clang\+\+(?:-\d+)?$/;
const OTHER_CACHES = /^(?:s?ccache|distcc)$/;

export function resolveCompiler({ command, where }: NamedCompiler, env: UserEnv, reader: Reader): Compiler {
  const whole = findProgram(command, searchPath(env), reader);
  if (whole) return [whole];
  // `CXX="ccache g++ -m32"` is common.
  const [name = '', ...flags] = command
    .trim()
    .split(/\s+/)
    .filter((word) => !OTHER_CACHES.test(basename(word)));
  const path = findProgram(name, searchPath(env), reader);
  if (!path)
    throw new Problem(`the compiler "${command}" was not found`, {
      where,
      fix: 'Give its path, or a name that is on the PATH.',
    });
  return [path, ...flags];
}

/** Every clang in the folders, on the `PATH` and where distributions keep them: the folders' first, then the newest. */
export function findClangs(folders: readonly string[], env: UserEnv, reader: Reader): Promise<string[]> {
  const path = searchPath(env);
  return reader.remember(['clangs', folders, path], (reader) => {
    const packaged = reader
      .list('/usr/lib')
      .flatMap((name) => (/^llvm-?\d+$/.test(name) ? `/usr/lib/${name}/bin` : []));
    const found = new Map<string, { path: string; rank: number }>();
    for (const folder of [...folders, ...path.split(delimiter), ...packaged].filter(Boolean)) {
      for (const name of reader.list(folder).filter((name) => CLANG.test(name) && reader.isFile(`${folder}/${name}`))) {
        const real = realpathSync(under(reader.root, `${folder}/${name}`));
        if (OTHER_CACHES.test(basename(real)) || found.has(real)) continue;
        // One without a version in its path was put there on purpose.
        const version = /(?:clang(?:\+\+)?|llvm)-?(\d+)(?:\/|$)/.exec(`${real}/${name}`)?.[1];
        found.set(real, { path: `${folder}/${name}`, rank: folders.includes(folder) ? 2000 : Number(version ?? 1000) });
      }
    }
    return [...found.values()].sort((a, b) => b.rank - a.rank).map(({ path }) => path);
  });
}

export function isClang([path, ...flags]: Compiler, env: UserEnv, reader: Reader): Promise<boolean> {
  return reader.remember(['is clang', path, flags], async (reader) => {
    reader.depend(path);
    const { stdout } = await reader.run([under(reader.root, path), ...flags, '--version'], {
      env: { PATH: searchPath(env) },
    });
    return /\bclang version \d/.test(stdout);
  });
}
