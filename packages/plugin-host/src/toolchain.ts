import { gccToolchain, resolveCompiler, userPath } from '@offload/cc';
import { clangToolchain, findClangs, isClang } from '@offload/clang';
import {
  type Compiler,
  findProgram,
  type Platform,
  Problem,
  type Reader,
  type ToolchainRequest,
} from '@offload/plugin';

export const host: Platform = {
  name: 'host',
  languages: { c: ['.c'], cxx: ['.cc', '.cpp', '.cxx'] },
  variables: { c: 'CC', cxx: 'CXX' },

  async find(request, reader) {
    const compiler = await findCompiler(request, reader);
    const toolchainFor = (await isClang(compiler, request.env, reader)) ? clangToolchain : gccToolchain;
    return toolchainFor(compiler, request, reader);
  },
};

async function findCompiler({ named, language, env }: ToolchainRequest, reader: Reader): Promise<Compiler> {
  if (named) return resolveCompiler(named, env, reader);
  const path =
    (await findClangs([], env, reader))[0] ?? findProgram(language === 'c' ? 'cc' : 'c++', userPath(env), reader);
  if (path) return [path];
  throw new Problem('found no C or C++ compiler: there is no clang++, cc or c++ on the PATH', {
    fix: 'Install clang or GCC, or name one in `compilers`.',
  });
}
