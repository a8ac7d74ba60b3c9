import {
  type Compiler,
  findProgram,
  Problem,
  type Reader,
  type Toolchain,
  type ToolchainRequest,
} from '@offload/plugin';
import { askForProgram, flagsForLink, languageFlags } from '../command/compiler.ts';
import { driverEnv } from '../command/environment.ts';

/** C and C++ with GCC, or with any compiler that takes its options. */
export function gccToolchain(compiler: Compiler, { env, invoke }: ToolchainRequest, reader: Reader): Toolchain {
  return {
    archs: [],
    hostFlags: [],
    libraries: [],
    compile({ source, output, language, id, flags }) {
      // GCC has no `-ffile-compilation-dir`, so a command with debug information is tied to its checkout.
      const place = flags.some((flag) => flag.startsWith('-g')) ? [`-fdebug-prefix-map=${reader.root}=.`] : [];
      const args = [...place, ...flags, ...languageFlags(language), '-c', source, '-o', output];
      return invoke({ compiler, args, output, unit: { source, id } });
    },
    link: ({ inputs, output, flags, compileFlags }) =>
      invoke({ compiler, args: [...flagsForLink(compileFlags), ...inputs, ...flags, '-o', output], output }),
    async tool(name) {
      const own = driverEnv(env);
      const found = await reader.remember(['gcc program', compiler, name, own], async (reader) =>
        findProgram(await askForProgram(compiler, name, own, reader), own.PATH, reader),
      );
      if (found) return found;
      throw new Problem(`${name} was not found beside ${compiler[0]}`, { fix: 'Install binutils.' });
    },
  };
}
