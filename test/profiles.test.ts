import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { plainProject, printing, reconfigure } from './support/plain-c.ts';

const flagsIn = (box) =>
  JSON.parse(box.read('build/compile_commands.json'))[0].arguments.filter((flag) => /^-[OgDW]/.test(flag));

test('a profile extends others, overrides the config, and has a folder of its own', async () => {
  const profiles = {
    checked: { extends: 'relwithdebinfo', defines: { LEVEL: 2 }, flags: { compile: ['-Wextra'] } },
    strict: { extends: 'checked', defines: { LEVEL: 3 } },
    release: { defines: { NDEBUG: true } },
  };
  const box = plainProject(
    { 'main.c': printing('LEVEL') },
    { profiles, defines: { LEVEL: 1 }, flags: { compile: ['-Wall'] } },
  );
  await box.build(['--profile', 'strict']);
  expect(flagsIn(box)).toEqual(['-DLEVEL=3', '-O2', '-g', '-Wall', '-Wextra']);
  await box.build();
  expect(flagsIn(box)).toEqual(['-DLEVEL=1', '-DNDEBUG', '-O3', '-Wall']);
  expect([await box.output('build/strict/app'), await box.output('build/release/app')]).toEqual(['3', '1']);

  // Also what a profile built that the config has lost since.
  reconfigure(box, (config) => delete config.profiles);
  expect((await box.offload(['clean', '--profile', 'strct'])).stderr).toContain('unknown profile "strct"');
  await box.offload(['clean']);
  expect(box.exists('build')).toBe(false);
});

test('--config and --out-dir serve every command, and leave the usual folder alone', async () => {
  const box = plainProject({
    'ci/other.json': {
      compilers: { c: 'gcc' },
      targets: { tool: { kind: 'executable', sources: ['**/*.c'], test: true } },
    },
    'ci/tool.c': printing(7),
    'ci/build/left.c': '#error',
  });
  const place = ['-C', 'project', '--config', 'ci/other.json', '--out-dir', '../out'];
  const offload = async (...args) => {
    const { status, stdout, stderr } = await box.offload([...args, ...place], { cwd: '..' });
    expect(status, stderr).toBe(0);
    return stdout;
  };
  expect(await offload('run', 'tool')).toBe('7\n');
  expect(await box.output('../out/release/tool')).toBe('7');
  expect(await offload('test')).toMatch(/0 jobs run.*passed tool/s);
  expect(await offload('explain')).toContain('tool.c (tool) is up to date');
  expect(await offload('graph')).toContain('tool.c');
  await offload('clean');
  expect([box.exists('../out'), box.exists('build'), readdirSync(box.path('ci/build'))]).toEqual([
    false,
    false,
    ['left.c'],
  ]);
});

test('each new key and option is checked', async () => {
  const box = plainProject({ 'main.c': '', 'notes.txt': '' });
  const app = (keys) => ({ targets: { app: { kind: 'executable', sources: ['main.c'], ...keys } } });
  for (const [config, args, message] of [
    [{ profiles: { a: { extends: 'debgu' } } }, [], /"debgu".*profiles.a.extends.*Did you mean "debug"/],
    [{ profiles: { a: { extends: 'b' }, b: { extends: 'a' } } }, [], /cycle: a -> b -> a/],
    [{ profiles: { '../a': {} } }, [], /can't be a profile's name/],
    [{}, ['--profile', '../a'], /can't be a profile's name/],
    [{}, ['--config', 'gone.ts'], /there is no file gone.ts/],
    [{}, ['--config', 'notes.txt'], /not a config/],
    [{}, ['--out-dir', 'notes.txt'], /is a file --out-dir/],
    [{ libraries: 'zlib' }, [], /Write it as \['zlib'\]/],
    [{ libraries: ['-lz'] }, [], /libraries\[0\].*flags.link/],
    [{ libraries: ['cdua:cublas'] }, [], /Did you mean "cuda"/],
    [app({ version: 1.2 }), [], /app.version.*like '1.2.3'/],
    [app({ test: { arg: [] } }), [], /Did you mean "args"/],
    [app({ kind: 'static', test: true }), [], /only an executable can be a test/],
    [app({ kind: 'headers' }), [], /compiles nothing, but has main.c/],
    [app({ kind: 'headers', sources: [], includes: ['.'] }), [], /Move `includes` into `public`/],
  ]) {
    box.configure({ ...app({}), ...config });
    const { status, errors } = await box.tryBuild(args);
    expect([status, `${errors[0]?.message} ${errors[0]?.where} ${errors[0]?.fix}`]).toEqual([
      2,
      expect.stringMatching(message),
    ]);
  }
});
