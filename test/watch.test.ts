import { cpSync, existsSync, linkSync, readFileSync, renameSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { waitForSignal } from './support/chaos.ts';
import {
  describeJob,
  jsonLines,
  kernel,
  main,
  OFFLOAD,
  sandbox,
  TINY,
  tinyConfig,
  tinyProject,
} from './support/index.ts';

const ONE_ARCH = { archs: ['gfx90a'] };
const isAlive = (pid) => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

function startWatch(box, args = [], options = {}) {
  const running = box.startOffload(['watch', '--json', ...args], options);
  onTestFinished(() => running.child.kill('SIGINT') && running.done);
  let taken = 0;
  /** The events since the last call, up to the first that matches. */
  async function upTo(matches) {
    const events = await running.until(({ stdout }) => {
      const fresh = jsonLines(stdout).slice(taken);
      return fresh.some(matches) && fresh.slice(0, fresh.findIndex(matches) + 1);
    });
    taken += events.length;
    return events;
  }
  /** The next build. */
  async function built() {
    const events = await upTo((event) => event.type === 'summary');
    return { ...events.at(-1), events, ran: events.filter((event) => event.status === 'ran').map(describeJob) };
  }
  /** Makes a change, and gives what the program prints after the build that follows. */
  async function after(change) {
    await (typeof change === 'function' ? change() : box.write(change));
    const { ok, events } = await built();
    expect(ok, JSON.stringify(events)).toBe(true);
    return box.output('build/release/app');
  }
  /** The same for a change of several steps, between which it may build. */
  async function reaches(value, change) {
    await (typeof change === 'function' ? change() : box.write(change));
    const printed = () => box.output('build/release/app').catch(() => undefined);
    while (!(await built()).ok || (await printed()) !== String(value));
  }
  return { ...running, upTo, built, after, reaches };
}

test('it follows edits, atomic saves, headers, shadowing files, and new, renamed and deleted sources', async () => {
  const registers = (name) => `extern "C" int printf(const char *, ...);\nstatic int done = printf("${name} ");`;
  const box = tinyProject(
    { 'src/a.hip': kernel('a', 'N', '#include "n.h"'), 'include/n.h': '#define N 1' },
    { ...ONE_ARCH, app: { sources: ['src/**/*.{hip,cpp}'] } },
  );
  const { after } = startWatch(box);
  expect(await after({})).toBe('1');
  expect(await after({ 'include/n.h': '#define N 2' })).toBe('2');
  for (const value of [3, 4]) {
    box.write({ 'include/.n.h.swp': `#define N ${value}` });
    expect(await after(() => renameSync(box.path('include/.n.h.swp'), box.path('include/n.h')))).toBe(String(value));
  }
  expect(await after({ 'src/n.h': '#define N 5' })).toBe('5');
  expect(await after({ 'src/x.cpp': registers('x') })).toBe('x 5');
  box.write({ 'outside/y.cpp': registers('y') });
  expect(await after(() => renameSync(box.path('outside'), box.path('src/z')))).toBe('x y 5');
  expect(await after({ 'src/z/y.cpp': registers('Y') })).toBe('x Y 5');
  expect(await after(() => renameSync(box.path('src/x.cpp'), box.path('src/zz.cpp')))).toBe('Y x 5');
  expect(await after({ 'src/z': null })).toBe('x 5');
  expect(await after({ 'build/release/app': null })).toBe('x 5');
  expect(box.digests()).toEqual(await box.cleanDigests());
});

test('it follows a precompiled header, and not the preambles in the cache', async () => {
  const header = (value) => ({ 'include/n.h': `#pragma once\n#define N ${value}` });
  const files = { 'src/a.hip': `#include "n.h"\n${kernel('a', 'N')}`, ...header(1) };
  const box = tinyProject(files, { ...ONE_ARCH, precompile: ['include/n.h'] });
  const { after, built } = startWatch(box);
  expect(await after({})).toBe('1');
  box.write({ '../cache/offload-v1/aids': null, ...header(2) });
  expect((await built()).ran).toContain('preamble app gfx90a');
  expect(await box.output('build/release/app')).toBe('2');
  expect(await after(header(3))).toBe('3');
});

test('it follows the config and its imports, and survives their being broken', async () => {
  const config = (from) =>
    `import { N } from '${from}';\nexport default { ...${JSON.stringify(tinyConfig(ONE_ARCH))}, defines: { N } };`;
  const box = tinyProject({
    'offload.config.json': null,
    'offload.config.ts': 'export default {{',
    'n.ts': 'export const N = 1;',
    'src/a.hip': kernel('a', 'N'),
  });
  const { after, built } = startWatch(box);
  expect((await built()).status).toBe('invalid');
  expect(await after({ 'offload.config.ts': config('./n') })).toBe('1');
  expect(await after({ 'n.ts': 'export const N = 2;' })).toBe('2');
  box.write({ 'offload.config.ts': config('./other') });
  expect((await built()).events).toContainEqual(
    expect.objectContaining({ type: 'error', message: 'Could not resolve "./other"' }),
  );
  expect(await after({ 'other.js': 'export const N = 3;' })).toBe('3');
  box.write({ 'offload.config.ts': config('./new/deep/n') });
  expect((await built()).status).toBe('invalid');
  box.write({ 'new/deep/unrelated': '' });
  await box.offload(['--version']);
  expect(await after({ 'new/deep/n.ts': 'export const N = 4;' })).toBe('4');
});

test('it survives a compile error, and builds when a missing header or library appears', async () => {
  const box = tinyProject(
    { 'src/a.hip': kernel('a', 'N', '#include "outer.h"'), 'src/outer.h': '#include <deep/n.h>' },
    { ...ONE_ARCH, flags: { hip: TINY, link: ['-Llib', '-lextra'] } },
  );
  const { after, built } = startWatch(box);
  const failure = async () => (await built()).events.find((event) => event.severity === 'error').text;
  expect(await failure()).toContain("'deep/n.h' file not found");
  box.write({ 'include/deep/n.h': '#define N oops' });
  expect(await failure()).toContain('oops');
  box.write({ 'include/deep/n.h': '#define N 6' });
  expect(await failure()).toContain('-lextra');
  expect(await after({ 'lib/libextra.a': '!<arch>\n' })).toBe('6');
});

test('it follows links and folders on the way to a file, inside the project and outside', async () => {
  const box = tinyProject({
    'src/a.hip': kernel('a', 'N + M', '#include "n.h"\n#include <m.h>'),
    'real/n.h': '#define N 1',
    '../sdk/v/include/m.h': '#define M 10',
    '../next/v/include/m.h': '#define M 20',
  });
  box.configure(tinyConfig({ ...ONE_ARCH, includes: ['include', box.path('../sdk/v/include')] }));
  symlinkSync('../real/n.h', box.path('src/n.h'));
  const { after, built } = startWatch(box);
  expect(await after({})).toBe('11');
  box.write({ 'real/n.h': null });
  expect((await built()).ok).toBe(false);
  expect(await after({ 'real/n.h': '#define N 2' })).toBe('12');

  renameSync(box.path('../sdk'), box.path('../old'));
  expect(await after(() => renameSync(box.path('../next'), box.path('../sdk')))).toBe('22');
  expect(await after({ '../sdk/v/include/m.h': '#define M 30' })).toBe('32');
});

test('it leaves the outputs of another build in place until its own next one', async () => {
  const box = tinyProject(
    { 'src/a.hip': kernel('a', 'N', '#include "./n.h"\n#include "n.h"'), 'src/n.h': '#define N 2' },
    ONE_ARCH,
  );
  const { built } = startWatch(box);
  await built();
  await box.build(['--arch', 'gfx906']);
  await box.offload(['explain']);
  expect(box.archsIn('build/release/app')).toEqual(['gfx906']);
  box.write({ 'src/main.cpp': main('a', 'a') });
  expect((await built()).events[0]).toEqual({ type: 'change', paths: ['src/main.cpp'] });
  expect(box.archsIn('build/release/app')).toEqual(['gfx90a']);
  box.write({ 'src/n.h': '#define N 3' });
  expect((await built()).events[0]).toEqual({ type: 'change', paths: ['src/n.h'] });
});

// On a busy disk git may pause for longer than the watch waits, which rightly gives two.
test('a branch switch that touches hundreds of files is one rebuild', { retry: 2 }, async () => {
  const headers = (value) =>
    Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`include/h${index}.h`, `+ ${value}\n`]));
  const all = Object.keys(headers(0)).map((path) => `#include <${path.slice('include/'.length)}>\n`);
  const box = tinyProject(
    {
      ...headers(1),
      'src/a.hip': kernel('a', 'sum', `constexpr int sum = 0\n${all.join('')};`),
      '.gitignore': 'build',
    },
    ONE_ARCH,
  );
  const git = (line) =>
    box.output(['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...line.split(' ')]);
  for (const line of ['init -b one', 'add .', 'commit -m one', 'checkout -b two']) await git(line);
  box.write(headers(2));
  await git('commit -am two');

  const { after, built } = startWatch(box);
  expect(await after({})).toBe('600');
  expect(await after(() => git('checkout one'))).toBe('300');
  box.write({ 'src/main.cpp': main('a', 'a') });
  expect((await built()).ran).toEqual(['compile src/main.cpp', 'link app']);
});

test('neither our own outputs, generated sources included, nor a touch or a swap file start a build', async () => {
  const gen = {
    kind: 'command',
    run: ['sh', '-c', 'echo "int b() { return $(cat n.txt); }" > src/b.cpp'],
    inputs: ['n.txt'],
    outputs: ['src/b.cpp'],
  };
  const app = { kind: 'executable', sources: ['**/*.cpp'], deps: ['gen'] };
  const box = tinyProject(
    { 'n.txt': '1', 'src/main.cpp': `const char *always = __TIME__;\n${main('b')}` },
    { targets: { gen, app } },
  );
  const { after, built } = startWatch(box);
  expect(await after({})).toBe('1');
  expect(await after({ 'n.txt': '2' })).toBe('2');
  utimesSync(box.path('n.txt'), new Date(), new Date());
  box.write({ 'src/.main.cpp.swp': '' });
  // Another process's whole run is time enough for a wrong build to start.
  await box.offload(['explain']);
  box.write({ 'n.txt': '3' });
  expect((await built()).events[0]).toEqual({ type: 'change', paths: ['n.txt'] });
  expect(await box.output('build/release/app')).toBe('3');
});

test('an edit during a build cancels only the jobs that it outdates, and is not lost', async () => {
  const slow = (name) => ({
    kind: 'command',
    run: ['sh', '-c', `cp ${name}.in ${name}.out; ${waitForSignal(`${name}.pid`)}`],
    inputs: [`${name}.in`],
    outputs: [`${name}.out`],
  });
  const box = tinyProject({ 'a.in': 'old', 'b.in': 'other' }, { targets: { a: slow('a'), b: slow('b') } });
  await box.output(['mkfifo', 'a.pid', 'b.pid']);
  const { built } = startWatch(box, ['-j2']);
  const pidOf = async (name) => Number(await box.output(['cat', `${name}.pid`]));
  const [a, b] = [await pidOf('a'), await pidOf('b')];

  box.write({ 'a.in': 'new' });
  const again = await pidOf('a');
  expect([isAlive(a), isAlive(b)]).toEqual([false, true]);
  for (const pid of [again, b]) process.kill(pid, 'SIGUSR1');
  const { ok, ran } = await built();
  expect([ok, ran.sort(), box.read('a.out')]).toEqual([true, ['run a', 'run b'], 'new']);
});

test('a run of quick edits ends with the last', async () => {
  const box = tinyProject({}, ONE_ARCH);
  const { upTo, built } = startWatch(box);
  await built();
  for (const factor of [3, 4, 5, 6]) {
    box.write({ 'src/a.hip': kernel('a', factor) });
    await upTo((event) => event.type === 'change');
    await upTo((event) => event.type === 'job-start');
  }
  await built();
  expect(await box.output('build/release/app')).toBe('6');
});

test("the edited file's jobs go first", async () => {
  const sources = Object.fromEntries(
    ['b', 'c', 'd'].map((name) => [`src/${name}.hip`, kernel(name, 'N', '#include "n.h"')]),
  );
  const box = tinyProject({ ...sources, 'src/n.h': '#define N 1' }, ONE_ARCH);
  const { built } = startWatch(box, ['-j1']);
  await built();
  box.write({ 'src/n.h': '#define N 2', 'src/main.cpp': '#error' });
  const { events, ran } = await built();
  expect([events.find((event) => event.type === 'job-start').source, ran]).toEqual(['src/main.cpp', []]);
});

test('--exec runs after each good build, and its last run ends first; Ctrl-C ends both', async () => {
  const box = tinyProject({}, ONE_ARCH);
  const exec = 'trap "echo ended; exit" TERM; sleep 1000 & echo "run $(build/release/app) $!"; wait';
  const { child, until, done, built } = startWatch(box, ['--exec', exec]);
  const sleeper = (value) => until(({ stderr }) => new RegExp(`run ${value} (\\d+)`).exec(stderr)?.[1]);
  const first = await sleeper(2);
  await built();
  box.write({ 'src/a.hip': '#error' });
  expect([(await built()).ok, isAlive(first)]).toEqual([false, true]);
  box.write({ 'src/a.hip': kernel('a', '3') });
  const second = await sleeper(3);
  expect(isAlive(first)).toBe(false);

  child.kill('SIGINT');
  expect(await done).toMatchObject({ status: 130, stderr: `run 2 ${first}\nended\nrun 3 ${second}\nended\n` });
  expect(isAlive(second)).toBe(false);
});

test('--exec ends what its last run left in the background', async () => {
  const box = tinyProject({}, ONE_ARCH);
  const { until } = startWatch(box, ['--exec', 'sleep 1000 & echo "run $(build/release/app) $!"']);
  const sleeper = (value) => until(({ stderr }) => new RegExp(`run ${value} (\\d+)`).exec(stderr)?.[1]);
  const first = await sleeper(2);
  box.write({ 'src/a.hip': kernel('a', '3') });
  const second = await sleeper(3);
  expect([isAlive(first), isAlive(second)]).toEqual([false, true]);
});

const PRINTS = '#include "v.h"\nint printf(const char *, ...);\nint main() { printf("%d", V + N); }';
const header = (value) => `#define V ${value}`;
function folderProject() {
  return sandbox({
    'offload.config.mjs': `import { N } from './conf/deep/n.mjs';
      export default { includes: ['a/b/inc'], defines: { N }, targets: { app: { kind: 'executable', sources: ['src/**/*.c'] } } };`,
    'conf/deep/n.mjs': 'export const N = 0;',
    'a/b/inc/v.h': header(1),
    'src/deep/m.c': PRINTS,
  });
}

test.each([
  ['events', {}],
  ['polling', { CHOKIDAR_USEPOLLING: '1' }],
])('with %s, it sees into folders that went and came back', async (_, env) => {
  const box = folderProject();
  const { reaches, built } = startWatch(box, [], { env });
  const failsAfter = async (change) => {
    box.write(change);
    while ((await built()).ok);
  };
  await reaches(1, {});
  // As a branch switch does, where the header moves.
  await reaches(2, { a: null, 'src/deep/v.h': header(2) });
  await reaches(3, { 'src/deep/v.h': null, 'a/b/inc/v.h': header(3) });
  await reaches(4, { 'a/b/inc/v.h': header(4) });
  // At once, so that the new folders may get the old inodes.
  await reaches(5, { a: null, 'a/b/inc/v.h': header(5) });
  await reaches(6, { 'a/b/inc/v.h': header(6) });

  await failsAfter({ src: null });
  await reaches(7, { 'src/deep/m.c': PRINTS.replace('+ N', '+ N + 1') });
  await reaches(6, { 'src/deep/m.c': PRINTS });
  await failsAfter({ conf: null });
  await reaches(16, { 'conf/deep/n.mjs': 'export const N = 10;' });
  await reaches(26, { 'conf/deep/n.mjs': 'export const N = 20;' });
  await reaches(26, { build: null });
  await reaches(26, { 'build/release/app': null });
});

test('it sees into a folder that is replaced by a rename or a link, and the next build sees a write through a hard link', async () => {
  const box = folderProject();
  const { reaches, after } = startWatch(box);
  await reaches(1, {});
  box.write({ 'new/inc/v.h': header(2), '../far/inc/v.h': header(4) });
  renameSync(box.path('a/b'), box.path('old'));
  await reaches(2, () => renameSync(box.path('new'), box.path('a/b')));
  await reaches(3, { 'a/b/inc/v.h': header(3) });
  box.write({ 'a/b': null });
  await reaches(4, () => symlinkSync('../../far', box.path('a/b')));
  await reaches(5, { '../far/inc/v.h': header(5) });
  await reaches(6, { 'a/b': null, 'a/b/inc/v.h': header(6) });
  linkSync(box.path('a/b/inc/v.h'), box.path('../twin.h'));
  box.write({ '../twin.h': header(7) });
  expect(await after({ 'src/deep/m.c': PRINTS.replace('+ N', '+ N + 1') })).toBe('8');
});

test.each(['moved', 'removed'])("it says when the project's folder is %s, and goes on when it is back", async (how) => {
  const box = folderProject();
  cpSync(box.root, box.path('../next'), { recursive: true });
  box.write({ '../next/a/b/inc/v.h': header(2) });
  const { reaches, upTo, until } = startWatch(box, ['--exec', 'echo "ran $(build/release/app)"']);
  await reaches(1, {});
  if (how === 'moved') renameSync(box.root, box.path('../old'));
  else box.write({ '.': null });
  await upTo((event) => event.message === `the project's folder ${box.root} is gone`);
  await reaches(2, () => renameSync(box.path('../next'), box.root));
  await reaches(3, { 'a/b/inc/v.h': header(3) });
  await until(({ stderr }) => stderr.includes('ran 3'));
});

test('at the limit of watches, it says so and polls', async () => {
  const box = folderProject();
  // The limit is that of a user namespace of its own.
  const limited = 'echo 3 > /proc/sys/user/max_inotify_watches && exec "$@"';
  const { child, done, until } = box.start(['unshare', '-r', 'sh', '-c', limited, '-', OFFLOAD, 'watch']);
  onTestFinished(() => child.kill('SIGINT') && done);
  await until(({ stderr }) => /polls for changes.*fs\.inotify\.max_user_watches/.test(stderr));
  await until(({ stdout }) => stdout.includes('built app'));
  box.write({ 'a/b/inc/v.h': header(2) });
  await until(({ stdout }) => stdout.split('built app').length > 2);
  expect(await box.output('build/release/app')).toBe('2');
});

test('it frees old configs and memos, and the build state does not grow', async () => {
  const config = (round) => `
    export const ballast = { round: ${round} };
    (globalThis.configs ??= []).push(new WeakRef(ballast));
    const plan = async (target) => ({ outputs: ['build/o'], commands: [{
      target: 'o', step: 'write', recipe: ballast.round, needs: [], outputs: ['build/o'],
      async plan(reader) {
        const memo = await reader.remember(ballast.round, () => ({ text: 'x'.repeat(10000) }));
        (globalThis.memos ??= []).push(new WeakRef(memo));
        gc();
        const alive = [configs, memos].map((refs) => refs.filter((ref) => ref.deref()).length);
        return { jobs: [], write: { 'build/o': JSON.stringify(alive) } };
      } }] });
    export default { plugins: [{ name: 'p', kinds: { k: { sourcesOptional: true, plan } } }], targets: { o: { kind: 'k' } } };`;
  const box = sandbox({ 'offload.config.mjs': config(0) });
  const { child, done, until } = box.start([process.execPath, '--expose-gc', OFFLOAD, 'watch']);
  onTestFinished(() => child.kill('SIGINT') && done);
  for (let round = 1; round <= 30; round++) {
    await until(({ stdout }) => stdout.split('built o').length > round);
    if (round < 30) box.write({ 'offload.config.mjs': config(round) });
  }
  const [configs, memos] = JSON.parse(box.read('build/o'));
  expect(configs).toBeLessThan(4);
  expect(memos).toBeLessThan(12);
  expect(statSync(box.path('build/.offload/release/state')).size).toBeLessThan(20000);
});
