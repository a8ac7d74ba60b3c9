import { buildFor, configFolder, type LoadedConfig, listed, Problem, suggest } from '@offload/api/internal';
import type { Arguments, Option, Subcommand } from '../arguments.ts';
import { interruption } from '../interrupt.ts';
import type { TestSettings } from '../testing/run-tests.ts';
import { BUILD_OPTIONS, buildOptionsFrom, EXIT_STATUS, placeFrom, reporterFor } from './build.ts';

export const TEST_OPTIONS: Record<string, Option> = {
  parallel: { value: 'N', help: 'Run N tests at once (default: 1, as they share a GPU)' },
  timeout: { value: 'SECONDS', help: 'Fail a test that takes longer' },
};

/** A timer takes no more milliseconds than this. */
const LONGEST_MS = 2 ** 31 - 1;

export const testCommand: Subcommand = {
  usage: '[targets]',
  summary: 'Build, and run all tests, or those named',
  options: { ...BUILD_OPTIONS, ...TEST_OPTIONS },
  examples: ['offload test', 'offload test parser --profile asan'],
  async run(args) {
    const settings = testSettingsFrom(args);
    const { signal } = interruption();
    const { status, targets } = await buildFor(
      { choose: (loaded) => checkTests(loaded, args.words) },
      { ...buildOptionsFrom(args), onEvent: await reporterFor(args), signal },
    );
    if (status !== 'built') return EXIT_STATUS[status];
    const ok = await (await import('../testing/run-tests.ts')).runTests(targets, settings, signal);
    return EXIT_STATUS[signal.aborted ? 'interrupted' : ok ? 'built' : 'failed'];
  },
};

export function testSettingsFrom(args: Arguments): TestSettings {
  const [parallel = '1', timeout] = [args.value('parallel'), args.value('timeout')];
  if (!/^[1-9]\d*$/.test(parallel))
    throw new Problem(`"${parallel}" is not a number of tests`, {
      where: '--parallel',
      fix: 'Give a whole number, 1 or more.',
    });
  if (timeout !== undefined && !(Number(timeout) > 0))
    throw new Problem(`"${timeout}" is not a number of seconds`, { where: '--timeout', fix: 'Give a number above 0.' });
  return {
    named: args.words,
    cwd: configFolder(placeFrom(args)),
    parallel: Number(parallel),
    timeoutMs: timeout === undefined ? undefined : Math.min(Number(timeout) * 1000, LONGEST_MS),
    json: args.has('json'),
    verbose: args.has('verbose'),
  };
}

/** With none named, all targets are built, since a test may start another program. */
function checkTests({ config: { targets }, file }: LoadedConfig, named: readonly string[]): readonly string[] {
  const tests = Object.entries(targets).flatMap(([name, target]) =>
    target.kind === 'executable' && target.test ? name : [],
  );
  if (tests.length === 0)
    throw new Problem('the config has no tests', {
      where: `${file}: targets`,
      fix: 'Give an executable `test: true`.',
    });
  const other = named.find((name) => !tests.includes(name));
  if (other === undefined) return named;
  if (Object.hasOwn(targets, other))
    throw new Problem(`${other} is not a test`, { fix: `Pick from: ${listed(tests)}.` });
  throw new Problem(`unknown target "${other}"`, { fix: suggest(other, tests) });
}
