import { expect, onTestFinished, test } from 'vitest';
import { jsonLines } from './support/index.ts';
import { GCC, plainProject, reconfigure } from './support/plain-c.ts';

/** A program that runs its arguments as a command. */
const EXEC = {
  'main.c':
    '#include <unistd.h>\nint main(int, char **);\nint main(int n, char **argv) { return execvp(argv[n > 1], argv + 1); }',
};
const shell = (script) => ({ kind: 'executable', deps: ['exec'], test: { args: ['sh', '-c', script] } });
const withTests = (scripts) => {
  const tests = Object.fromEntries(Object.entries(scripts).map(([name, script]) => [name, shell(script)]));
  return plainProject(EXEC, { targets: { exec: { kind: 'static', sources: ['main.c'] }, ...tests } });
};

test('run leaves the input, the output, the arguments and the status to the program', async () => {
  const config = { compilers: GCC, targets: { app: { kind: 'executable', sources: ['main.c'] } } };
  const box = plainProject({
    ...EXEC,
    'offload.config.mjs': `console.log('chatter'); export default ${JSON.stringify(config)};`,
  });
  box.write({ 'offload.config.json': null });
  const script = 'cat; printf "[%s]" "$@"; exit 9';
  expect(
    await box.offload(['run', 'app', '-v', '--', 'sh', '-c', script, '', '--help', '--json', '--', 'a $b'], {
      input: 'in',
    }),
  ).toMatchObject({
    status: 9,
    stdout: 'in[--help][--json][--][a $b]',
    stderr: expect.stringMatching(/chatter.*built app/s),
  });
  expect(await box.offload(['run', '--', 'sh', '-c', 'kill -TERM $$'])).toMatchObject({ signal: 'SIGTERM' });
  expect(await box.offload(['run', 'app', 'x'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('app -- x'),
  });
  box.write({ 'main.c': '#error' });
  expect(await box.offload(['run', 'app', '--', 'echo', 'old'])).toMatchObject({ status: 1, stdout: '' });
});

test('tests run one at a time, in the folder of the config; a failing one shows its output, and 77 skips', async () => {
  const alone = 'mkdir gpu && sleep 0.2 && rmdir gpu && echo quiet';
  const box = withTests({ a: alone, b: alone, bad: 'echo loud >&2; exit 3', crash: 'kill -SEGV $$', skip: 'exit 77' });
  const { status, stdout } = await box.offload(['test']);
  expect(status).toBe(1);
  expect(stdout).toMatch(/passed a.*passed b.*failed bad .*exit status 3\nloud\nfailed crash .*SIGSEGV\nskipped skip/s);
  expect(stdout).toContain('2 passed, 2 failed (bad, crash), 1 skipped');
  expect(stdout).not.toContain('quiet');

  const named = await box.offload(['test', 'a', 'skip', '--json']);
  expect([named.status, jsonLines(named.stdout).slice(-3)]).toMatchObject([
    0,
    [
      { type: 'test', target: 'a', output: 'quiet\n' },
      { status: 'skipped' },
      { type: 'test-summary', ok: true, passed: 1 },
    ],
  ]);
  expect(await box.offload(['test', 'app'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('app is not a test'),
  });
});

test('--parallel runs tests together, and --timeout ends one with all that it started', async () => {
  const meet = (own, other) => `touch ${own}; until test -e ${other}; do sleep 0.05; done`;
  const box = withTests({ a: meet('a', 'b'), b: meet('b', 'a'), hang: 'sleep 600 & wait' });
  expect((await box.offload(['test', 'a', 'b', '--parallel', '2'])).status).toBe(0);
  expect(await box.offload(['test', 'hang', '--timeout', '0.2'])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('it took more than 0.2 s'),
  });
});

test("watch --test runs them after each build, ends outdated ones, and sees a change of a test's arguments", async () => {
  const box = withTests({ a: 'exit 1' });
  const { child, until, done } = box.startOffload(['watch', '--test', '--exec', 'echo exec']);
  onTestFinished(async () => void (child.kill() && (await done)));
  await until(({ stdout }) => stdout.includes('1 failed'));
  reconfigure(box, ({ targets }) => Object.assign(targets, { a: shell('sleep 600') }));
  await until(({ stdout }) => stdout.split('exec\n').length > 2);
  reconfigure(box, ({ targets }) => Object.assign(targets, { a: shell('exit 0') }));
  const printed = await until(({ stdout }) => stdout.includes('1 passed') && stdout);
  expect(printed.match(/^(?:passed|failed) a/gm)).toEqual(['failed a', 'passed a']);
});
