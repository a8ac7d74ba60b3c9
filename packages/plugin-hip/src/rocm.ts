import { dirname } from 'node:path';
import { findFlag, lastValue, userPath } from '@offload/cc';
import { findProgram, type Reader, type ToolchainRequest } from '@offload/plugin';

export interface Rocm {
  /** None if no installation has the runtime's headers. */
  root?: string;
  deviceLibs?: string;
  /** The flags that lead clang to it, in the order to try them: ours never override what clang finds itself. */
  attempts: string[][];
  libraryDir?: string;
}

export function findRocm({ flags, env }: ToolchainRequest, reader: Reader): Rocm {
  const chosen = lastValue(flags, '--rocm-path');
  const root =
    chosen ??
    (env.ROCM_PATH || installations(env, reader).find((root) => reader.isFile(`${root}/include/hip/hip_runtime.h`)));
  if (root === undefined) return { attempts: [[]] };

  // Debian keeps libraries in a multiarch folder, and conda-forge under lib. Clang looks in neither.
  const libs = [
    `${root}/lib`,
    `${root}/lib64`,
    ...reader.list(`${root}/lib`).flatMap((name) => (name.includes('-linux-') ? `${root}/lib/${name}` : [])),
  ];
  const ownLibs = [root, ...libs]
    .map((folder) => `${folder}/amdgcn/bitcode`)
    .find((folder) => reader.isFile(`${folder}/ocml.bc`));
  const userLibs =
    findFlag(flags, /^--(?:rocm|hip)-device-lib-path=/)?.replace(/^[^=]*=/, '') ?? env.HIP_DEVICE_LIB_PATH;

  const rootFlags = chosen === undefined ? [`--rocm-path=${root}`] : [];
  const hip = lastValue(flags, '--hip-path') ?? (env.HIP_PATH || root);
  const runtime = reader.isFile(`${hip}/include/hip/hip_runtime.h`) ? hip : root;
  return {
    root: runtime,
    deviceLibs: userLibs || ownLibs,
    attempts: userLibs || !ownLibs ? [rootFlags] : [rootFlags, [...rootFlags, `--rocm-device-lib-path=${ownLibs}`]],
    libraryDir: [`${runtime}/lib`, ...libs].find((folder) => reader.peek(`${folder}/libamdhip64.so`) === 'file'),
  };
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
