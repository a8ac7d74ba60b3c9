import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { lastValue, userPath } from '@offload/cc';
import { findProgram, type Reader, type ToolchainRequest, under } from '@offload/plugin';

export interface Toolkit {
  root: string;
  includeDir: string;
  libraryDir: string | undefined;
  /** The archive that dynamic parallelism needs. */
  deviceRuntime: string | undefined;
}

export function findToolkit({ flags, env }: ToolchainRequest, reader: Reader): Toolkit | undefined {
  const root =
    lastValue(flags, '--cuda-path') ??
    installations(env, reader).find((root) => reader.exists(`${root}/nvvm/libdevice`));
  if (root === undefined) return undefined;
  // Debian's own package spreads the toolkit over /usr.
  const targets = reader.list(`${root}/targets`).map((name) => `${root}/targets/${name}`);
  const includeDir =
    [root, ...targets].map((folder) => `${folder}/include`).find((folder) => reader.isFile(`${folder}/cuda.h`)) ??
    '/usr/include';
  const libraryDirs = [`${root}/lib64`, ...[root, ...targets].map((folder) => `${folder}/lib`)];
  const multiarch = (): string[] =>
    reader.list('/usr/lib').flatMap((name) => (name.includes('-linux-') ? `/usr/lib/${name}` : []));
  return {
    root,
    deviceRuntime: [...libraryDirs, ...(includeDir === '/usr/include' ? multiarch() : [])]
      .map((folder) => `${folder}/libcudadevrt.a`)
      .find((path) => reader.peek(path) === 'file'),
    includeDir,
    libraryDir: libraryDirs.find((folder) => reader.peek(`${folder}/libcudart_static.a`) === 'file'),
  };
}

export function installations(env: ToolchainRequest['env'], reader: Reader): string[] {
  // The `nvcc` on the PATH may be a script far from its toolkit, so it is only one of the guesses.
  const nvcc = findProgram('nvcc', userPath(env), reader);
  const versioned = reader.list('/usr/local').filter((name) => name.startsWith('cuda-'));
  const version = (name: string): number =>
    name
      .slice(5)
      .split('.', 2)
      .reduce((sum, part, index) => sum + Number(part) / 100 ** index, 0);
  return [
    env.CUDA_PATH,
    env.CUDA_HOME,
    nvcc && dirname(dirname(realpathSync(under(reader.root, nvcc)))),
    '/usr/local/cuda',
    ...versioned.sort((a, b) => version(b) - version(a)).map((name) => `/usr/local/${name}`),
    '/opt/cuda',
    '/usr/lib/cuda',
  ].filter((root): root is string => !!root);
}
