import type { Subcommand } from '../arguments.ts';
import { LAUNCHER_OPTIONS } from '../launcher-options.ts';

export const cmakeCommand: Subcommand = {
  usage: 'CMAKE_ARGS...',
  summary: 'Configure a CMake project so that it builds through offload',
  options: LAUNCHER_OPTIONS,
  handsOn: 'argument',
  examples: ['offload cmake --preamble --preset release', 'offload cmake -B build -G Ninja && cmake --build build'],
  run: async (args) => (await import('../adopt/cmake.ts')).configure(args),
};
