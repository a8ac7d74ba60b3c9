import { assemblyDriver } from '@offload/cc';
import type { Plugin } from '@offload/plugin';
import { archive, bitcode, executable, shared } from './binaries.ts';
import { command } from './command.ts';
import { headers } from './headers.ts';
import { host } from './toolchain.ts';

export const hostPlugin: Plugin = {
  name: 'host',
  toolchains: [host],
  drivers: [assemblyDriver],
  kinds: { executable, static: archive, shared, headers, bitcode, command },
};
