import {
  type Compiler,
  compileCommand,
  type Driver,
  findClangs,
  findTool,
  isClang,
  linkCommand,
  resolveCompiler,
  searchPath,
} from '@offload/clang';
import { findProgram, Problem, type Reader } from '@offload/core';
import type { Platform, ToolchainRequest } from '@offload/project';

export const host: Platform = {
  name: 'host',
  languages: { c: ['.c'], cxx: ['.cc', '.cpp', '.cxx'] },
  variables: { c: 'CC', cxx: 'CXX' },

  async find(request, reader) {
    const { env, exact } = request;
    const compiler = await findCompiler(request, reader);
    const driver: Driver = { compiler, isClang: await isClang(compiler, env, reader), env, exact };
    // GCC has no `-ffile-compilation-dir`, so a command with debug information is tied to its checkout.
    const place = (flags: readonly string[]): string[] =>
      !driver.isClang && flags.some((flag) => flag.startsWith('-g')) ? [`-fdebug-prefix-map=${reader.root}=.`] : [];
    return {
      archs: [],
      hostFlags: [],
      libraries: [],
      compile: (step) => compileCommand(driver, { ...step, flags: [...place(step.flags), ...step.flags] }),
      link: (step) => linkCommand(driver, step),
      tool: (name) => findTool(driver, name, reader),
    };
  },
};

async function findCompiler({ named, language, env }: ToolchainRequest, reader: Reader): Promise<Compiler> {
  if (named) return resolveCompiler(named, env, reader);
  const path =
    (await findClangs([], env, reader))[0] ?? findProgram(language === 'c' ? 'cc' : 'c++', searchPath(env), reader);
  if (path) return [path];
  throw new Problem('found no C or C++ compiler: there is no clang++, cc or c++ on the PATH', {
    fix: 'Install clang or GCC, or name one in `compilers`.',
  });
}
