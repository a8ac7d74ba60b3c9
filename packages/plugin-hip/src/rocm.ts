import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { findFlag, lastValue, userPath } from '@offload/cc';
import { isWithoutSdkHeaders } from '@offload/clang';
import { findProgram, type Reader, type ToolchainRequest, under } from '@offload/plugin';

export interface Rocm {
  /** None if no installation has the runtime's headers. */
  root?: string;
  /** Compilers and linkers look there without being told. */
  isSystem: boolean;
  deviceLibs?: string;
  /** The flags that lead clang to it, in the order to try them: ours never override what clang finds itself. */
  attempts: string[][];
  libraryDir?: string;
}

const RUNTIME_HEADER = 'include/hip/hip_runtime.h';

/** In clang's own order: what the user chose, the installation that the compiler is part of, and the usual places. */
export function findRocm({ flags, env }: ToolchainRequest, reader: Reader, compiler?: string): Rocm {
  const chosen = lastValue(flags, '--rocm-path');
  const isRocm = (root: string): boolean => reader.isFile(`${root}/${RUNTIME_HEADER}`);
  const root =
    chosen ??
    (env.ROCM_PATH || (foldersAround(compiler, reader).find(isRocm) ?? installations(env, reader).find(isRocm)));
  if (root === undefined) return { isSystem: true, attempts: [[]] };

  // Debian keeps libraries in a multiarch folder, and conda-forge under lib. Clang looks in neither.
  const libs = [
    `${root}/lib`,
    `${root}/lib64`,
    ...reader.list(`${root}/lib`).flatMap((name) => (name.includes('-linux-') ? `${root}/lib/${name}` : [])),
  ];
  // TheRock keeps device libraries with its LLVM, and ROCm 6 and 7 in their clang's resource folder.
  const resources = `${root}/lib/llvm/lib/clang`;
  const withLlvm = [`${root}/lib/llvm`, ...reader.list(resources).map((version) => `${resources}/${version}/lib`)];
  const ownLibs = [root, ...libs, ...withLlvm]
    .map((folder) => `${folder}/amdgcn/bitcode`)
    .find((folder) => reader.isFile(`${folder}/ocml.bc`));
  const userLibs =
    findFlag(flags, /^--(?:rocm|hip)-device-lib-path=/)?.replace(/^[^=]*=/, '') ?? env.HIP_DEVICE_LIB_PATH;

  const hip = lastValue(flags, '--hip-path') ?? (env.HIP_PATH || root);
  const runtime = isRocm(hip) ? hip : root;
  const isSystem = isRocm(runtime) && realpathSync(under(reader.root, runtime)) === '/usr';
  const rootFlags = [
    ...(chosen === undefined ? [`--rocm-path=${root}`] : []),
    // Clang searches an installation's headers last, so those of a distribution's ROCm would win.
    ...(isSystem || isWithoutSdkHeaders(flags) ? [] : [`-isystem${runtime}/include`]),
  ];
  return {
    root: runtime,
    isSystem,
    deviceLibs: userLibs || ownLibs,
    attempts: userLibs || !ownLibs ? [rootFlags] : [rootFlags, [...rootFlags, `--rocm-device-lib-path=${ownLibs}`]],
    libraryDir: [`${runtime}/lib`, ...libs].find((folder) => reader.peek(`${folder}/libamdhip64.so`) === 'file'),
  };
}

/** An installation has its compiler in `bin`, `llvm/bin` or `lib/llvm/bin`. A distribution's clang serves any. */
function foldersAround(compiler: string | undefined, reader: Reader): string[] {
  if (compiler === undefined) return [];
  return [compiler, realpathSync(under(reader.root, compiler))]
    .map((path) => dirname(dirname(path)).replace(/(?:\/lib)?\/llvm$/, ''))
    .filter((root) => !['/', '/usr', '/usr/local'].includes(root));
}

function installations(env: ToolchainRequest['env'], reader: Reader): string[] {
  const hipconfig = findProgram('hipconfig', userPath(env), reader);
  const versioned = reader.list('/opt').filter((name) => name.startsWith('rocm-'));
  const newestFirst =
    versioned.length > 1 ? versioned.sort((a, b) => b.localeCompare(a, 'en', { numeric: true })) : versioned;
  const besidePath = hipconfig && hipconfig !== '/usr/bin/hipconfig' ? dirname(dirname(hipconfig)) : undefined;
  return [
    env.HIP_PATH,
    besidePath,
    '/opt/rocm',
    ...newestFirst.map((name) => `/opt/${name}`),
    '/usr/local',
    '/usr',
  ].filter((root): root is string => !!root);
}
