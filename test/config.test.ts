import { describe, expect, test } from 'vitest';
import { compiles, cudaTest, kernel, main, PRELUDE, sandbox, TINY, tinyConfig, tinyProject } from './support/index.ts';

async function refusal(box, args = [], options = {}) {
  const { status, stdout, stderr, processes } = await box.offload(['build', ...args], options);
  expect(status, stderr).toBe(2);
  expect(stdout + stderr).not.toMatch(/^\s+at /m);
  expect(compiles(processes)).toEqual([]);
  return stderr;
}

const app = { kind: 'executable', sources: ['src/*'] };

test.each([
  [
    'an unknown key',
    { arch: ['gfx90a'] },
    /unknown key "arch"\n {2}offload.config.json: arch\n {2}Did you mean "archs"\?/,
  ],
  ['an unknown key of a target', { app: { source: ['a'] } }, /targets.app.source\n {2}Did you mean "sources"/],
  ['an unknown kind', { app: { kind: 'exectuable' } }, /targets.app.kind\n {2}Did you mean "executable"/],
  ['a missing kind', { targets: { app: { sources: ['src/*'] } } }, /"kind" is missing/],
  ['no targets', { targets: {} }, /there are no targets/],
  ['no sources', { app: { sources: [] } }, /app has no sources/],
  [
    'a string for a list',
    { app: { sources: 'src/*.hip' } },
    /expected a list.*\n.*targets.app.sources\n {2}Write it as \['src\/\*.hip'\]/,
  ],
  ['a string for flags', { flags: { hip: '-O2 -g' } }, /flags.hip\n {2}Write it as \['-O2', '-g'\]/],
  ['a list for flags', { flags: ['-O2'] }, /expected an object.*\n.*: flags\n {2}It takes the keys compile, /],
  ['a list for defines', { defines: ['A=1'] }, /: defines\n {2}Write it like \{ SIZE: 64/],
  ['a define with a value in its name', { defines: { 'A=1': true } }, /not a macro's name/],
  [
    'several flags in one string',
    { flags: { compile: ['-Wall', '-O2 -g'] } },
    /flags.compile\[1\]\n {2}Give each its own string: '-O2', '-g'/,
  ],
  ['an option and its value in one string', { flags: { compile: ['-include a.h'] } }, /'-include', 'a.h'/],
  ['-o', { flags: { link: ['-o', 'x'] } }, /-o is set by offload\n.*flags.link\[0\]\n.*`output`/],
  ['-c', { app: { flags: { hip: ['-c'] } } }, /targets.app.flags.hip\[0\]/],
  ['-MMD', { flags: { compile: ['-MMD'] } }, /headers are tracked/],
  ['--offload-arch', { flags: { hip: ['--offload-arch=gfx90a'] } }, /List the arch in `archs`/],
  [
    'a glob that matches nothing',
    { app: { sources: ['src/*', 'lib/*.hip'] } },
    /lib\/\*.hip matches no file\n.*targets.app.sources\[1\]/,
  ],
  ['a missing file', { app: { sources: ['src/b.hip'] } }, /src\/b.hip does not exist/],
  ['a folder', { app: { sources: ['src'] } }, /src is a folder/],
  [
    'an unknown extension',
    { app: { sources: ['offload.config.json'] } },
    /the language of offload.config.json is unknown/,
  ],
  ['an unknown dep', { app: { deps: ['ap'] } }, /unknown target "ap"\n.*targets.app.deps\[0\]\n {2}Did you mean "app"/],
  [
    'a cycle',
    { targets: { a: { ...app, deps: ['b'] }, b: { ...app, deps: ['c'] }, c: { ...app, deps: ['b'] } } },
    /cycle: b -> c -> b/,
  ],
  [
    'one output twice',
    { targets: { a: app, b: { ...app, output: 'a' } } },
    /a and b both make build\/release\/a\n.*targets.b.output/,
  ],
  ['an output with a folder', { app: { output: '../app' } }, /not a file name/],
  ['no arch', { archs: ['sm_90'] }, /app has HIP sources, but no arch for them/],
  ['a missing compiler', { compilers: { hip: 'clang++-99' } }, /"clang\+\+-99" was not found\n.*compilers.hip/],
  ['a compiler that is not clang', { compilers: { hip: 'g++' } }, /g\+\+ is not a compiler that we can build HIP with/],
])('a config with %s is refused, with the key and the fix', async (_, config, message) => {
  expect(await refusal(tinyProject({}, config))).toMatch(message);
});

test.each([
  [['--arch', 'sm90'], /"sm90" is not an arch\n {2}--arch\n {2}Did you mean sm_90\?/],
  [['--arch', '90'], /Did you mean sm_90\?/],
  [['--arch', '9.0'], /"9.0" is not an arch\n.*\n {2}Did you mean sm_90\?/],
  [['--arch', 'gfx90'], /Did you mean gfx900 or gfx906 or gfx908 or gfx90a\?/],
  [['--arch', 'gfx90a:xnack'], /Did you mean gfx90a:xnack\+ or/],
  [['--arch', 'gfx9999'], /this clang doesn't know gfx9999/],
  [['--arch', 'gfx1030:xnack+'], /this clang doesn't know gfx1030:xnack\+/],
  [['--arch', 'gfx90a,gfx90a:xnack+'], /can't be combined/],
  [['--arch', 'sm_90'], /no target here has sources for sm_90/],
  [['--arch', ''], /the list of archs is empty/],
  [['--profile', 'relase'], /Did you mean "release"/],
  [['-j', '0'], /not a number of jobs/],
  [['-j', 'many'], /not a number of jobs/],
  [['--arch'], /--arch needs a value/],
  [['--exat'], /unknown option --exat\n {2}Did you mean "--exact"/],
  [['ap'], /unknown target "ap"\n {2}Did you mean "app"/],
  [['-C', 'nowhere'], /there is no folder/],
  [['-C', 'src'], /there is no offload.config.ts in /],
])('offload build %j is refused', async (args, message) => {
  expect(await refusal(tinyProject(), args)).toMatch(message);
});

test('a refusal in --json is an error event and a summary', async () => {
  const { events, status } = await tinyProject({}, { archs: ['gfx90a', 'gfx90'] }).tryBuild();
  expect(status).toBe(2);
  expect(events).toMatchObject([
    { type: 'error', where: 'offload.config.json: archs[1]' },
    { type: 'summary', ok: false, status: 'invalid' },
  ]);
});

test('archs are read as people type them', async () => {
  const box = tinyProject();
  await box.build();
  for (const list of ['gfx90a;gfx906', 'gfx90a, gfx906', ' gfx906  gfx90a ', 'GFX90A,gfx906,gfx90a,']) {
    expect((await box.build(['--arch', list])).processes).toEqual([]);
  }
});

describe('toolchains', () => {
  const files = { 'a.hip': '', 'a.cu': '' };
  const project = (source, archs) =>
    sandbox({ ...files, 'offload.config.json': { archs, targets: { a: { kind: 'static', sources: [source] } } } });

  test('an arch that the device libraries lack names those that they have', async () => {
    expect(await refusal(project('a.hip', ['gfx90a', 'gfx942']))).toMatch(
      /gfx942 needs device libraries that this ROCm doesn't have\n {2}offload.config.json: archs\[1\]\n {2}Install a newer ROCm, or pick from: .*gfx90a/,
    );
  });

  test('when no clang fits, the message has each one that was tried, why it failed, and what to install', async () => {
    const box = project('a.hip', ['gfx90a']);
    box.write({
      'rocm/include/hip/hip_runtime.h': '#error a broken SDK',
      'rocm/share/hip/version': 'HIP_VERSION_MAJOR=5\nHIP_VERSION_MINOR=2\nHIP_VERSION_PATCH=0\n',
    });
    const message = await refusal(box, [], { env: { ROCM_PATH: box.path('rocm') } });
    expect(message).toMatch(/found no clang that can build HIP\n/);
    expect(message).toMatch(/clang\+\+-19: cannot find ROCm device library/);
    expect(message).toMatch(/clang\+\+-22: /);
    expect(message).toMatch(/apt install clang-19/);
  });

  test('HIPCXX names the compiler, and the config wins over it', async () => {
    const box = tinyProject({}, { compilers: {} });
    const compiler = () => JSON.parse(box.read('build/compile_commands.json'))[0].arguments[0];
    await box.build([], { env: { HIPCXX: 'clang++-22' } });
    expect(compiler()).toMatch(/clang\+\+-22$/);
    box.configure(tinyConfig());
    await box.build([], { env: { HIPCXX: 'clang++-22' } });
    expect(compiler()).toMatch(/clang\+\+-19$/);
  });

  test('native without a GPU says so', async () => {
    const box = tinyProject();
    const env = { HIP_VISIBLE_DEVICES: '-1', ROCR_VISIBLE_DEVICES: '-1' };
    expect(await refusal(box, ['--arch', 'native'], { env })).toMatch(
      /can't tell the native arch: amdgpu-arch found no GPU/,
    );
  });

  cudaTest('a CUDA arch that the toolkit lacks, or PTX alone, is refused', async () => {
    expect(await refusal(project('a.cu', ['sm_20']))).toMatch(
      /toolkit doesn't build for sm_20\n.*archs\[0\]\n.*pick from: .*sm_80/,
    );
    expect(await refusal(project('a.cu', ['sm_80', 'compute_90']))).toMatch(
      /compute_90 embeds the PTX of sm_90.*\n.*archs\[1\]\n {2}Add sm_90/,
    );
  });

  test('HIP and CUDA in one target are refused', async () => {
    expect(await refusal(project('a.*', ['gfx90a', 'sm_90']))).toMatch(
      /can't hold both CUDA \(a.cu\) and HIP \(a.hip\)/,
    );
  });
});

describe('config files', () => {
  const json = JSON.stringify(tinyConfig(), null, 2);
  const crlf = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;

  test('every form of one config gives the same build', async () => {
    const box = tinyProject();
    await box.build();
    box.write({ 'offload.config.json': null });
    for (const [name, text] of [
      ['json', crlf(json)],
      [
        'ts',
        crlf(
          `import { type Config, defineConfig } from 'offload-build';\nconst config: Config = ${json};\nexport default defineConfig(config);`,
        ),
      ],
      [
        'mts',
        `export default async ({ profile }: { profile: string }) => (profile === 'release' ? await ${json} : {});`,
      ],
      [
        'js',
        `const { defineConfig } = require('offload-build');\nrequire('node:fs').statSync(__dirname + '/src');\nmodule.exports = defineConfig(${json});`,
      ],
      [
        'mjs',
        `import { statSync } from 'node:fs';\nstatSync(new URL('src', import.meta.url));\nexport default await ${json};`,
      ],
    ]) {
      box.write({ [`offload.config.${name}`]: text });
      expect((await box.build()).summary.jobs, name).toMatchObject({ ran: 0, upToDate: 11 });
      box.write({ [`offload.config.${name}`]: null });
    }
  });

  test('an edit to a file that the config imports holds, and so does the environment', async () => {
    const box = tinyProject({
      'offload.config.json': null,
      'offload.config.ts': `import { n } from './config/n';\nimport ten from 'ten';\nexport default { ...${json}, defines: { N: n * ten + Number(process.env.M) } };`,
      'config/n.js': 'export const n = 1;',
      'node_modules/ten/index.js': 'module.exports = 10;',
      'src/a.hip': kernel('a', 'N'),
    });
    const printed = async (M) => (await box.build([], { env: { M } })) && box.output('build/release/app');
    expect(await printed('1')).toBe('11');
    expect(await printed('2')).toBe('12');
    box.write({ 'config/n.js': 'export const n = 2;' });
    expect(await printed('2')).toBe('22');
    box.write({ 'config/n.ts': 'export const n = 3;' });
    expect(await printed('2')).toBe('32');
  });

  test.each([
    ['ts', 'export default {\n  targets: oops oops };', /Expected "}".*\n {2}offload.config.ts:2:17/],
    ['ts', "throw new Error('no luck');", /the config threw: no luck/],
    ['ts', 'export const targets = {};', /expected the default export to be a config/],
    ['json', '{ "targets": {}, }', /offload.config.json\n {2}JSON allows no comments/],
  ])('a broken offload.config.%s is refused', async (extension, text, message) => {
    expect(await refusal(sandbox({ [`offload.config.${extension}`]: text }))).toMatch(message);
  });

  test('two configs are refused', async () => {
    expect(await refusal(tinyProject({ 'offload.config.ts': '' }))).toMatch(
      /both offload.config.ts and offload.config.json exist/,
    );
  });
});

describe("the user's text", () => {
  test('awkward paths build, and edits to them are seen', async () => {
    const names = [
      'a b',
      "it's",
      'q"uote',
      '$HOME',
      'no#1',
      'café',
      '-dash',
      '@at',
      'x/same',
      'y/same',
      'a,b=c',
      '[x]',
    ];
    const files = { 'in clude/gpu.h': PRELUDE, 'main.cpp': main(...names.map((_, index) => `f${index}`)) };
    for (const [index, name] of names.entries()) {
      files[`${name}.hip`] = kernel(`f${index}`, 'N', `#include <${name}.h>`);
      files[`in clude/${name}.h`] = '#define N 1';
    }
    const sources = ['main.cpp', ...names.map((name) => `${name}.hip`)];
    const config = tinyConfig({
      archs: ['gfx90a'],
      includes: ['in clude'],
      targets: { 'my app': { kind: 'executable', sources } },
    });
    const box = sandbox({ ...files, 'offload.config.json': config }, { folder: "a $weird 'root' é" });
    await box.build();
    expect((await box.build()).processes).toEqual([]);
    box.write(Object.fromEntries(names.map((name) => [`in clude/${name}.h`, '#define N 2'])));
    await box.build();
    expect(await box.output('build/release/my app')).toBe(names.map(() => 2).join(' '));
    expect(await box.differencesFromClang()).toEqual([]);
  });

  test('defines reach the compiler as typed', async () => {
    const text = String.raw`"a \"b\" \\ $HOME 'c' ; -o x"`;
    const box = tinyProject(
      { 'src/main.cpp': null, 'src/a.hip': '#include "gpu.h"\nint main() { printf("%s", TEXT); }' },
      { defines: { TEXT: text } },
    );
    await box.build();
    expect(await box.output('build/release/app')).toBe(String.raw`a "b" \ $HOME 'c' ; -o x`);
  });

  test('a response file may have a BOM and CRLF', async () => {
    const box = tinyProject(
      { 'src/a.hip': kernel('a', 'M + N'), 'flags.rsp': '\uFEFF-DM=1\r\n"-DN=2 + 3"\r\n' },
      { flags: { hip: [...TINY, '@flags.rsp'] } },
    );
    await box.build();
    expect(await box.output('build/release/app')).toBe('6');
  });
});
