import { parseArgs } from 'node:util';
import { Problem, suggest } from '@offload/api/internal';
import { columns } from './wording.ts';

export interface Option {
  short?: string;
  /** What its value is called in the help. Without one, it is a switch. */
  value?: string;
  help: string;
}

export interface Arguments {
  words: string[];
  /** All that followed the command's name. */
  typed: readonly string[];
  /** Those of the words that follow `--`. */
  rest: string[];
  has(option: string): boolean;
  /** The last value of an option. */
  value(option: string): string | undefined;
  values(option: string): string[];
}

export interface Subcommand {
  /** What follows the command's name, such as `[targets]`. Without it, no word may. */
  usage?: string;
  summary: string;
  options: Record<string, Option>;
  /** Its options come first, and the words from a `command` on, or from the first other `argument` on, are a program's. */
  handsOn?: 'command' | 'argument';
  examples: string[];
  /** Gives the exit status. */
  run(args: Arguments): Promise<number>;
}

/** How many of the first arguments are ours. */
export function countOwn({ options, handsOn }: Subcommand, argv: readonly string[]): number {
  if (!handsOn) return argv.length;
  let count = 0;
  for (let word = argv[0]; word?.startsWith('-') && word !== '--'; word = argv[count]) {
    const [, name = '', inline] = /^--([^=]*)(=)?/.exec(word) ?? [];
    if (handsOn === 'argument' && !Object.hasOwn(options, name)) break;
    count += options[name]?.value && !inline ? 2 : 1;
  }
  return count;
}

export function parseArguments(name: string, command: Subcommand, argv: string[]): Arguments {
  const { options, usage } = command;
  const own = countOwn(command, argv);
  const specs = Object.entries(options).map(([name, { short, value }]) => [
    name,
    { type: value ? 'string' : 'boolean', ...(short && { short }) },
  ]);
  const { tokens, positionals } = parseArgs({
    args: argv.slice(0, own),
    options: Object.fromEntries(specs),
    strict: false,
    tokens: true,
  });
  const given = tokens.filter((token) => token.kind === 'option');
  const fix = `See offload ${name} --help.`;
  for (const { name: option, rawName, value, inlineValue } of given) {
    const spec = Object.hasOwn(options, option) ? options[option] : undefined;
    if (!spec)
      throw new Problem(`unknown option ${rawName}`, {
        fix: suggest(
          rawName,
          Object.keys(options).map((known) => `--${known}`),
        ),
      });
    if (spec.value && (value === undefined || (!inlineValue && /^-\D/.test(value))))
      throw new Problem(`${rawName} needs a value`, { fix });
    if (!spec.value && value !== undefined) throw new Problem(`${rawName} takes no value`, { fix });
  }
  if (!usage && positionals.length > 0)
    throw new Problem(`offload ${name} takes no argument, but got "${positionals[0]}"`, { fix });

  const values = (option: string): string[] =>
    given.filter((token) => token.name === option).map((token) => token.value ?? '');
  return {
    words: [...positionals, ...argv.slice(argv[own] === '--' ? own + 1 : own)],
    typed: argv,
    rest: argv.slice((tokens.find(({ kind }) => kind === 'option-terminator')?.index ?? argv.length) + 1),
    values,
    has: (option) => values(option).length > 0,
    value: (option) => values(option).at(-1),
  };
}

export function commandHelp(name: string, { usage, summary, options, handsOn, examples }: Subcommand): string {
  const rows = Object.entries(options).map(([name, { short, value, help }]): [string, string] => [
    `${short ? `-${short}, ` : '    '}--${name}${value ? ` ${value}` : ''}`,
    help,
  ]);
  const [own, rest] = usage?.split(/ (?=\[-- )/) ?? [];
  const parts = [own, rows.length > 0 && '[options]'];
  return [
    `Usage: offload ${[name, ...(handsOn ? parts.reverse() : parts), rest].filter(Boolean).join(' ')}\n`,
    `${summary}.\n`,
    ...(rows.length > 0 ? [`Options:\n${columns(rows)}`] : []),
    `Examples:\n${examples.map((example) => `  ${example}\n`).join('')}`,
  ].join('\n');
}

export function overview(commands: Record<string, Subcommand>): string {
  return [
    'Builds multi-arch HIP and CUDA programs, in parallel and cached for each arch.\n',
    'Usage: offload COMMAND [options]\n',
    `Commands:\n${columns(Object.entries(commands).map(([name, { summary }]) => [name, summary]))}`,
    `Examples:\n${Object.values(commands)
      .slice(0, 3)
      .map(({ examples }) => `  ${examples.at(-1)}\n`)
      .join('')}`,
    'See offload COMMAND --help for its options, and offload --version.\n',
  ].join('\n');
}
