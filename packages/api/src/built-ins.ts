import { gccDriver } from '@offload/cc';
import { clangDriver } from '@offload/clang';
import { nvccDriver } from '@offload/nvcc';
import { addonPlugin } from '@offload/plugin-addon';
import { cudaPlugin } from '@offload/plugin-cuda';
import { hipPlugin } from '@offload/plugin-hip';
import { hostPlugin } from '@offload/plugin-host';
import { remotePlugin } from '@offload/plugin-remote';
import type { BuiltIns } from '@offload/project';

/** The bundler fills these in. */
declare const PACKAGE_VERSION: string;
declare const SOURCE_DIGEST: string;

export const version: string = PACKAGE_VERSION;

export const builtIns: BuiltIns = {
  version: SOURCE_DIGEST,
  plugins: [
    hostPlugin,
    hipPlugin,
    cudaPlugin,
    addonPlugin,
    remotePlugin,
    { name: 'drivers', drivers: [nvccDriver, clangDriver, gccDriver] },
  ],
};
