import { type Arg, findProgram, type Reader, under } from '@offload/plugin';
import { findFlag } from '../command/args.ts';
import type { JobEnv } from '../command/environment.ts';
import { expandResponseFiles } from '../command/response-file.ts';
import { LINK_SIDE_FILE } from '../flags/linker.ts';
import { doubtAbout, type Obstacle, routeFlags } from '../flags/understand.ts';
import { type IncludePath, includePathOf } from '../trace/include-path.ts';

/** Flags that make GCC write more than its `-o`. */
const SIDE_FILES =
  /^-(?:-?coverage|ftest-coverage|fprofile-(?:arcs|generate)|gsplit-dwarf|-?save-temps|fstack-usage|fsave-optimization-record|ftime-report|M(?:M?D|F))/;
/** Flags that make it read what no argument names. */
const HIDDEN_INPUTS = /^-(?:fprofile-use|fauto-profile|fplugin|I=|I-$)/;
const LAYOUT = /^-(?:m32|m64|-sysroot|isysroot|nostdinc|B|stdlib=)/;
const LAYOUT_OPTION = /^-(?:-sysroot|isysroot|B)$/;

/** Why a command's result can't be cached. With `untracked`, we can't even tell what it reads. */
export function gccObstacle(args: readonly string[], reader: Reader): Obstacle | undefined {
  const { compiler, linker } = routeFlags(args);
  const hidden = findFlag(compiler, HIDDEN_INPUTS);
  const doubt = doubtAbout(args, reader) ?? (hidden && `${hidden} reads files that we can't see`);
  if (doubt) return { reason: doubt, untracked: true };
  const side = findFlag(compiler, SIDE_FILES) ?? findFlag(expandResponseFiles(linker, reader), LINK_SIDE_FILE);
  return side === undefined ? undefined : { reason: `${side} writes a side file` };
}

/** What one GCC says of itself, given the flags that bear on its layout. */
export class Gcc {
  readonly #tool: string;
  readonly #layout: string[];
  readonly #env: JobEnv;
  readonly #reader: Reader;

  constructor(tool: string, args: readonly string[], env: JobEnv, reader: Reader) {
    this.#tool = tool;
    this.#layout = args.filter((arg, index) => LAYOUT.test(arg) || LAYOUT_OPTION.test(args[index - 1] ?? ''));
    this.#env = env;
    this.#reader = reader;
  }

  /** The paths of the programs that it starts, as far as it has them. */
  async programs(...names: string[]): Promise<string[]> {
    const answers = await Promise.all(names.map((name) => this.#ask(`-print-prog-name=${name}`)));
    return answers.flatMap((answer) => findProgram(answer.trim(), this.#env.PATH, this.#reader) ?? []);
  }

  async libraryFolders(): Promise<string[]> {
    const listed = /^libraries: =(.*)$/m.exec(await this.#ask('-print-search-dirs'))?.[1]?.split(':') ?? [];
    return listed.map((folder) => folder.replace(/(?<=.)\/$/, ''));
  }

  async includePath(args: readonly Arg[], language: string): Promise<IncludePath> {
    const verbose = await this.#ask('-E', '-v', '-x', language, '/dev/null');
    const listed = /<\.\.\.> search starts here:\n([\s\S]*?)End of search list/.exec(verbose)?.[1] ?? '';
    const absent = [...verbose.matchAll(/^ignoring nonexistent directory "(.*)"$/gm)].map((match) => match[1] ?? '');
    const builtIn = [...absent, ...listed.split('\n').map((line) => line.trim())].filter(Boolean);
    const fromEnv = this.#env.CPATH?.split(':').map((folder) => folder || '.') ?? [];
    const system = builtIn.filter((folder) => !fromEnv.includes(folder));
    return includePathOf([
      ...args,
      ...fromEnv.map((folder) => `-I${folder}`),
      ...system.flatMap((folder) => ['-internal-isystem', folder]),
    ]);
  }

  #prefixes(): string[] {
    const given = this.#layout.flatMap((arg, index) =>
      this.#layout[index - 1] === '-B' ? arg : (/^-B(.+)/s.exec(arg)?.[1] ?? []),
    );
    return [...given, ...(this.#env.COMPILER_PATH?.split(':') ?? [])].filter(Boolean);
  }

  #ask(...question: string[]): Promise<string> {
    const argv = [under(this.#reader.root, this.#tool), ...this.#layout, ...question];
    return this.#reader.remember(['gcc', argv, this.#env], async (reader) => {
      reader.depend(this.#tool, ...this.#prefixes().map((folder) => `${folder}/`));
      const { stdout, stderr } = await reader.run(argv, { env: this.#env });
      return stdout + stderr;
    });
  }
}
