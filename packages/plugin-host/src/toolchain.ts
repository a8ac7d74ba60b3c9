import { gccToolchain, resolveCompiler, userPath } from '@offload/cc';
import { clangToolchain, findClangs, isClang } from '@offload/clang';
import {
  type Compiler,
  findProgram,
  type Platform,
  Problem,
  type Reader,
  type Toolchain,
  type ToolchainRequest,
} from '@offload/plugin';
import { findPackage } from './pkg-config.ts';

export const host: Platform = {
  name: 'host',
  languages: { c: ['.c'], cxx: ['.cc', '.cpp', '.cxx'], asm: ['.s', '.S'] },
  variables: { c: 'CC', cxx: 'CXX' },
  library: findPackage,

  async find(request, reader) {
    const compiler = await findCompiler(request, reader);
    const clang = await isClang(compiler, request.env, reader);
    const toolchain = (clang ? clangToolchain : gccToolchain)(compiler, request, reader);
    return request.language === 'asm' ? forAssembly(toolchain, clang) : toolchain;
  },
};

function forAssembly(toolchain: Toolchain, isClang: boolean): Toolchain {
  return {
    ...toolchain,
    compile: (step) =>
      toolchain.compile({
        ...step,
        language: step.source.endsWith('.s') ? 'assembler' : 'assembler-with-cpp',
        // Clang would warn of each flag that is meant for the other languages.
        flags: isClang ? ['-Qunused-arguments', ...step.flags] : step.flags,
      }),
  };
}

async function findCompiler({ named, language, env }: ToolchainRequest, reader: Reader): Promise<Compiler> {
  if (named) return resolveCompiler(named, env, reader);
  const path =
    (await findClangs([], env, reader))[0] ?? findProgram(language === 'cxx' ? 'c++' : 'cc', userPath(env), reader);
  if (path) return [path];
  throw new Problem('found no C or C++ compiler: there is no clang++, cc or c++ on the PATH', {
    fix: 'Install clang or GCC, or name one in `compilers`.',
  });
}
