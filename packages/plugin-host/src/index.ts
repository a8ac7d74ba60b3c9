import type { Plugin } from '@offload/plugin';
import { archive, bitcode, executable, shared } from './binaries.ts';
import { command } from './command.ts';
import { host } from './toolchain.ts';

export const hostPlugin: Plugin = {
  name: 'host',
  toolchains: [host],
  kinds: { executable, static: archive, shared, bitcode, command },
};
