import { basename, delimiter } from 'node:path';
import { under } from './disk.ts';
import type { Reader } from './reader.ts';

/** Jobs get this `PATH`, so that neither a shell's nor npm's can steer them. */
export const FIXED_PATH = '/usr/bin:/bin';

/** A program's content and that of its shared libraries. Many compilers are a small stub over a large library. */
export function toolIdentity(tool: string, env: Record<string, string> | undefined, reader: Reader): Promise<string[]> {
  const LD_LIBRARY_PATH = env?.LD_LIBRARY_PATH ?? '';
  return reader.remember(['tool', tool, LD_LIBRARY_PATH], async (reader) => {
    reader.depend(tool, '/etc/ld.so.cache');
    const { stdout } = await reader.run(['ldd', under(reader.root, tool)], {
      env: { PATH: FIXED_PATH, LD_LIBRARY_PATH },
    });
    const libraries = [...stdout.matchAll(/ => (\/.*) \(0x/g)].map((match) => match[1] ?? '');
    for (const folder of LD_LIBRARY_PATH.split(delimiter).filter(Boolean)) {
      reader.depend(...libraries.map((library) => `${folder}/${basename(library)}`));
    }
    return [tool, ...libraries].map((path) => reader.fact(path));
  });
}

/** Finds a program as a shell would. The folders before it are noted, so a new program there is seen. */
export function findProgram(name: string, path: string | undefined, reader: Reader): string | undefined {
  const folders = (path ?? '').split(delimiter).filter(Boolean);
  const candidates = name.includes('/') ? [name] : folders.map((folder) => `${folder}/${name}`);
  return candidates.find((candidate) => reader.isFile(candidate));
}
