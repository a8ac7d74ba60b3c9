import { describe, expect, test } from 'vitest';
import {
  compiles,
  cudaTest,
  kernel,
  main,
  PLATFORMS,
  platformProject,
  TINY,
  tinyConfig,
  tinyProject,
} from './support/index.ts';

describe.each(PLATFORMS)('$name', (platform) => {
  const { test, archs, extra, extension } = platform;
  const compiledFor = ({ processes }) => [
    ...new Set(compiles(processes).map((argv) => argv[argv.indexOf('-target-cpu') + 1])),
  ];

  test('an added arch compiles alone; reordered or dropped archs compile nothing', async () => {
    const box = platformProject(platform);
    await box.build();
    expect(await box.output('build/release/app')).toBe('2');

    expect(compiledFor(await box.build(['--arch', [...archs, extra].join(',')]))).toEqual([extra]);
    expect(box.archsIn('build/release/app')).toEqual([...archs, extra].sort());
    expect((await box.build(['--arch', [extra, ...archs.toReversed()].join(',')])).processes).toEqual([]);
    expect(compiledFor(await box.build(['--arch', archs[1]]))).toEqual([]);
    expect(box.archsIn('build/release/app')).toEqual([archs[1]]);
    expect(await box.differencesFromClang()).toEqual([]);
  });

  test('the debug profile has a folder of its own, and the same bytes in another checkout', async () => {
    const box = platformProject(platform);
    await box.build(['--profile', 'debug']);
    expect(box.read('build/debug/app')).toContain('.debug_info');
    expect(box.exists('build/release')).toBe(false);
    await box.output(['cp', '-r', '.', '../other']);
    box.write({ '../other/build': null });
    expect(compiles((await box.build(['--profile', 'debug', '-C', '../other'])).processes)).toEqual([]);
    expect(box.digests('../other/build/debug')).toEqual(box.digests('build/debug'));
  });

  test('a source without a kernel builds as plain clang builds it', async () => {
    const box = platformProject(platform, { [`src/a.${extension}`]: 'int a() { return 7; }' });
    await box.build();
    expect(await box.output('build/release/app')).toBe('7');
    expect(await box.differencesFromClang()).toEqual([]);
  });
});

test('a build ends with one line, and --json with a summary', async () => {
  const box = tinyProject();
  expect((await box.offload(['build'])).stdout).toMatch(
    /^(?:\[.*\n)*built app \(gfx906 gfx90a\) in [\d.]+ s: 11 jobs run\n$/,
  );
  expect((await box.build()).summary).toEqual({
    type: 'summary',
    ok: true,
    status: 'built',
    targets: [
      { name: 'app', kind: 'executable', archs: ['gfx906', 'gfx90a'], outputs: [box.path('build/release/app')] },
    ],
    jobs: { ran: 0, remoteRuns: 0, cached: 0, remoteHits: 0, upToDate: 11, failed: 0, planned: 0, mismatched: 0 },
    ms: expect.any(Number),
  });
});

test('C, C++ and HIP sources get their own flags, merged from the profile down to the group', async () => {
  const box = tinyProject(
    {
      'src/a.hip': kernel('a', 'LEVEL * 10 + ONLY_HIP'),
      'src/b.c':
        'int c_part(void) { int class = LEVEL;\n#if defined(ONLY_HIP) || defined(GONE) || !defined(__OPTIMIZE__)\n#error\n#endif\nreturn class; }',
      'src/as-hip.cpp': kernel('d', 'LEVEL'),
      'src/main.cpp': `extern "C" int c_part(); int b() { return c_part(); }\n${main('a', 'b', 'd')}`,
    },
    {
      defines: { LEVEL: 1, GONE: true },
      flags: { hip: [...TINY, '-DONLY_HIP=5'] },
      app: {
        defines: { LEVEL: 2, GONE: false },
        sources: ['src/*', { files: ['src/as-hip.cpp'], language: 'hip', defines: { LEVEL: 3 } }],
      },
    },
  );
  await box.build();
  expect(await box.output('build/release/app')).toBe('25 2 3');
  expect(await box.differencesFromClang()).toEqual([]);
});

test('globs take **, braces and exclusions, and never reach into the output folder', async () => {
  const box = tinyProject(
    {
      'src/deep/er/b.hip': kernel('b', '3'),
      'src/old/c.hip': '#error',
      'build/stray.hip': '#error',
      'src/main.cpp': main('a', 'b'),
    },
    { app: { sources: ['**/*.{hip,cpp}', '!src/old'] } },
  );
  await box.build();
  expect(await box.output('build/release/app')).toBe('2 3');
});

test('GCC builds the host sources when CC and CXX name it', async () => {
  const box = tinyProject({
    'src/main.cpp':
      '#include <cstdio>\n#include "n.h"\n#ifdef __clang__\n#error\n#endif\nint main() { printf("%d", N); }',
    'include/n.h': '#define N 1',
  });
  const env = { CXX: 'ccache g++', CC: 'gcc' };
  await box.build([], { env });
  expect((await box.build([], { env })).processes).toEqual([]);
  box.write({ 'src/n.h': '#define N 2' });
  expect((await box.build([], { env })).ran).toEqual(['compile src/main.cpp', 'link app']);
  expect(await box.output('build/release/app')).toBe('2');
  expect(await box.differencesFromClang()).toEqual([]);
});

test('a compile error shows what clang says, exits 1, and leaves the last good output', async () => {
  const box = tinyProject();
  await box.build();
  const good = box.digests();
  box.write({ 'src/a.hip': kernel('a', 'oops') });
  const { status, stderr, stdout } = await box.offload(['build']);
  expect(status).toBe(1);
  expect(stderr).toContain("src/a.hip:3:49: error: use of undeclared identifier 'oops'");
  expect(stdout + stderr).not.toMatch(/^\s+at /m);
  expect(box.digests()).toEqual(good);
});

test('after a failure no other source starts, unless -k is given', async () => {
  const sources = Object.fromEntries(['b', 'c', 'd', 'e'].map((name) => [`src/${name}.cpp`, `#error in ${name}`]));
  const box = tinyProject({ ...sources, 'src/a.hip': null, 'src/main.cpp': null });
  expect((await box.tryBuild(['-j1'])).summary.jobs.failed).toBe(1);
  expect((await box.tryBuild(['-j1', '-k'])).summary.jobs.failed).toBe(4);
});

test.each([1, 3])('-j %i runs that many jobs at once, across sources and archs', async (jobs) => {
  const box = tinyProject({ 'src/b.hip': kernel('b') });
  let running = 0;
  let most = 0;
  const { events } = await box.build(['-j', String(jobs)]);
  for (const { type } of events.filter((event) => event.step !== 'embed')) {
    running += type === 'job-start' ? 1 : type === 'job' ? -1 : 0;
    most = Math.max(most, running);
  }
  // A job is reported a moment after it has given up its slot.
  expect(most).toBeGreaterThanOrEqual(jobs);
  expect(most).toBeLessThanOrEqual(2 * jobs);
});

test('--dry-run lists the jobs and why they would run, and writes nothing', async () => {
  const box = tinyProject();
  const first = await box.offload(['build', '--dry-run']);
  expect(first.stdout).toContain('parse src/a.hip (gfx90a): it is new to this build folder');
  expect(first.stdout).toContain('11 jobs would run');
  expect(compiles(first.processes)).toEqual([]);
  expect(box.exists('build')).toBe(false);

  await box.build();
  expect((await box.offload(['build', '--dry-run'])).stdout).toBe('0 jobs would run, 11 up to date\n');
  box.write({ 'src/main.cpp': main('a', 'a') });
  expect((await box.offload(['build', '--dry-run'])).stdout).toMatch(
    /^compile src\/main.cpp: src\/main.cpp changed\nlink app: .*\n2 jobs would run/,
  );
});

test('--no-cache runs every job, and leaves the cache alone', async () => {
  const box = tinyProject({ 'src/a.hip': `#include <stdint.h>\n${kernel('a')}` }, {}, { seed: undefined });
  // Clang's plugin is a tool, and stays in the build folder.
  const ran = (await box.build(['--no-cache'])).ran.filter((job) => job !== 'clang plugin app');
  expect(ran).toContain('preamble app gfx906');
  const again = await box.build(['--no-cache']);
  expect(again.ran).toEqual(ran);
  expect(again.summary.jobs).toMatchObject({ ran: ran.length, cached: 0, upToDate: 0 });
  expect(box.exists('../cache')).toBe(false);
});

test('building one target leaves the others, and their compile commands, alone', async () => {
  const targets = {
    one: { kind: 'executable', sources: ['src/*'] },
    two: { kind: 'executable', sources: ['src/*'], output: 'second' },
  };
  const box = tinyProject({ 'offload.config.json': tinyConfig({ targets, outDir: 'out' }) });
  await box.build(['two']);
  expect([box.exists('out/release/one'), box.exists('out/release/second')]).toEqual([false, true]);
  await box.build(['one']);
  expect(JSON.parse(box.read('out/compile_commands.json'))).toHaveLength(4);
});

test('a command that we cannot open runs as the plain driver, says so, and is still tracked', async () => {
  const box = tinyProject(
    { 'src/a.hip': kernel('a', 'N', '#include "n.h"'), 'src/n.h': '#define N 1' },
    { flags: { hip: [...TINY, '-frecord-command-line'] } },
  );
  const { notices } = await box.build();
  expect(notices.map(({ message }) => message)).toEqual([
    expect.stringMatching(/^src\/a.hip: runs as one plain command.*records the command line/),
  ]);
  expect((await box.build()).processes).toEqual([]);
  box.write({ 'src/n.h': '#define N 4' });
  await box.build();
  expect(await box.output('build/release/app')).toBe('4');
  expect(await box.differencesFromClang()).toEqual([]);
});

test('a wrapper may stand before the compiler', async () => {
  const box = tinyProject();
  await box.build([], { env: { CXX: 'env clang++-19' } });
  expect(await box.output('build/release/app')).toBe('2');
});

cudaTest("a comma in the project's path does no harm", async () => {
  const box = tinyProject({ 'src/a.hip': null, 'src/a.cu': kernel('a') }, { archs: ['sm_80'] }, { folder: 'a,b' });
  await box.build();
  expect(box.archsIn('build/release/app')).toEqual(['sm_80']);
});
