import { errorEvent, Problem, suggest, version } from '@offload/api/internal';
import { commandHelp, overview, parseArguments, type Subcommand } from './arguments.ts';
import { buildCommand, EXIT_STATUS } from './commands/build.ts';
import { ccCommand } from './commands/cc.ts';
import { doctorCommand } from './commands/doctor.ts';
import { explainCommand } from './commands/explain.ts';
import { graphCommand } from './commands/graph.ts';
import { initCommand } from './commands/init.ts';
import { inspectCommand } from './commands/inspect.ts';
import { cacheCommand, cleanCommand } from './commands/tidy.ts';
import { watchCommand } from './commands/watch.ts';
import { jsonReporter } from './reporters/reporter.ts';
import { styleFor } from './style.ts';
import { describeError } from './wording.ts';

const COMMANDS: Record<string, Subcommand> = {
  build: buildCommand,
  watch: watchCommand,
  cc: ccCommand,
  init: initCommand,
  explain: explainCommand,
  graph: graphCommand,
  inspect: inspectCommand,
  doctor: doctorCommand,
  cache: cacheCommand,
  clean: cleanCommand,
};

const isHelp = (word: string | undefined): boolean => word === '--help' || word === '-h';

async function dispatch([name, ...rest]: string[]): Promise<number> {
  if (name === '--version' || name === '-V') return print(`${version}\n`);
  if (name === 'help' && rest[0]) return dispatch([rest[0], '--help']);
  if (name === undefined || name === 'help' || isHelp(name)) return print(overview(COMMANDS));

  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command) {
    const fix = name.startsWith('-')
      ? 'Options follow the command, as in: offload build -C dir'
      : suggest(name, Object.keys(COMMANDS));
    throw new Problem(`unknown command "${name}"`, { fix });
  }
  // All that follows `cc` belongs to the compiler.
  if (command === ccCommand ? isHelp(rest[0]) : rest.some(isHelp)) return print(commandHelp(name, command));
  return command.run(parseArguments(name, command, command === ccCommand ? ['--', ...rest] : rest));
}

function print(text: string): number {
  process.stdout.write(text);
  return 0;
}

export async function main(argv: string[]): Promise<number> {
  // A reader such as `head` may leave early. The build goes on without it.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  try {
    return await dispatch(argv);
  } catch (error) {
    const event = errorEvent(error);
    if (argv[0] !== 'cc' && argv.includes('--json')) jsonReporter()(event);
    else process.stderr.write(describeError(event, styleFor(process.stderr)));
    return error instanceof Problem ? EXIT_STATUS.invalid : EXIT_STATUS.failed;
  }
}
