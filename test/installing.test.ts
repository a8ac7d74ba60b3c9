// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a .pc file must not take these for its variables.
import { cpSync, readdirSync, readlinkSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY, sandbox } from './support/index.ts';
import { plainProject, printing, reconfigure, runPathOf } from './support/plain-c.ts';

const filesIn = (box, folder) => Object.keys(box.digests(folder));

async function offload(box, args, options) {
  const { status, stdout, stderr } = await box.offload(args, options);
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

test('the example library passes its tests, and serves another program after its prefix has moved', async () => {
  const box = sandbox({
    '../user/main.c': `#include <stdio.h>\n#include <histogram/histogram.h>
int main(void) { histogram total = {{0}}; int status = histogram_add_file(&total, "main.gz"); printf("%d %llu", status, total.counts['#']); }`,
  });
  cpSync(join(REPOSITORY, 'examples/library'), box.root, {
    recursive: true,
    filter: (path) => !/\/(?:build|node_modules)$/.test(path),
  });
  const arch = ['--arch', 'gfx90a', '--exact'];
  expect(await offload(box, ['test', ...arch, '--profile', 'asan'])).toContain('passed file-test');
  expect(box.read('build/asan/libhistogram.so')).toContain('__asan_report');
  await offload(box, ['install', ...arch, '--prefix', '../first']);
  renameSync(box.path('../first'), box.path('../moved'));
  box.write({ build: null, include: null });

  expect(box.archsIn('../moved/lib/libhistogram.so')).toEqual(['gfx90a']);
  expect(await box.output(['readelf', '-d', '../moved/lib/libhistogram.so'])).toContain('soname: [libhistogram.so.1]');
  const user = { cwd: '../user', env: { PKG_CONFIG_PATH: box.path('../moved/lib/pkgconfig') } };
  const script = `gzip <main.c >main.gz && gcc main.c $(pkg-config --cflags --libs 'histogram = 1.2.3') &&
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir histogram) ./a.out`;
  expect(await box.output(['sh', '-c', script], user)).toBe('0 3');
  expect(await box.output(['../moved/bin/tally', 'main.gz'], user)).toContain('23 3');
});

test('below DESTDIR go the marked targets, and the libraries and headers that they need', async () => {
  const box = plainProject(
    {
      'main.c': printing('below()', 'int below(void);'),
      'below.c': 'int below(void) { return 5; }',
      'api/api.h': '#include <base/used.h>',
      'api/notes.txt': '',
      'base/base/used.h': '',
      'base/base/unused.h': '',
    },
    {
      app: { deps: ['below'], install: true },
      targets: {
        below: { kind: 'shared', sources: ['below.c'], version: '2.0' },
        other: { kind: 'executable', sources: ['gone.c'] },
        api: { kind: 'headers', public: { includes: ['api'] }, deps: ['base'], install: true },
        base: { kind: 'headers', public: { includes: ['base'] } },
        node: { kind: 'addon', sources: ['below.c'], install: true },
      },
    },
  );
  const install = () => offload(box, ['install', '--prefix', '/opt/it'], { env: { DESTDIR: box.path('../stage') } });
  await install();
  expect(filesIn(box, '../stage/opt/it')).toEqual(
    'bin/app include/api.h include/base/used.h lib/libbelow.so lib/libbelow.so.2 lib/libbelow.so.2.0 lib/node.node lib/pkgconfig/api.pc'.split(
      ' ',
    ),
  );
  expect(await install()).not.toContain('installed ');
  expect(await runPathOf(box, '../stage/opt/it/bin/app')).toEqual(['$ORIGIN', '$ORIGIN/../lib']);
  box.write({ build: null });
  expect(await box.output('../stage/opt/it/bin/app')).toBe('5');
});

test("an archive's .pc file gives all that a link needs, and the user's text as it was", async () => {
  const text = 'a b # $HOME ${prefix} $$ \\\\ \\" \' é `x` ;';
  const box = plainProject(
    {
      'main.c': '',
      'top.c': 'int below(void);\nint top(void) { return below(); }',
      'below.cpp': '#include <zlib.h>\nextern "C" int below() { return *new int(adler32(0, 0, 0)); }',
      'include/top': 'int top(void);',
      '../user/main.c': printing('top(), TEXT', '#include <top>', '%d %s'),
      '../user/offload.config.json': {
        compilers: { c: 'gcc' },
        targets: { app: { kind: 'executable', sources: ['main.c'], libraries: ['top'] } },
      },
    },
    {
      targets: {
        top: {
          kind: 'static',
          sources: ['top.c'],
          deps: ['below'],
          public: { includes: ['include'], defines: { TEXT: `"${text}"` } },
          install: true,
        },
        below: { kind: 'static', sources: ['below.cpp'], libraries: ['zlib'] },
      },
    },
  );
  await offload(box, ['install', '--prefix', '../my prefix']);
  box.write({ build: null, include: null });
  const env = { PKG_CONFIG_PATH: box.path('../my prefix/lib/pkgconfig') };
  expect(await offload(box, ['run'], { cwd: '../user', env })).toBe(`1 ${JSON.parse(`"${text}"`)}\n`);
});

test('a file of any name is installed if a public header includes it', async () => {
  const box = plainProject(
    { 'api/a.h': '#include "ops.def"', 'api/ops.def': '', 'api/notes.txt': '' },
    { targets: { api: { kind: 'headers', public: { includes: ['api'] }, install: true } } },
  );
  await offload(box, ['install', 'api', '--prefix', '../stage']);
  expect(filesIn(box, '../stage/include')).toEqual(['a.h', 'ops.def']);
});

test('a clash is refused before anything is written', async () => {
  const headers = (folder) => ({ kind: 'headers', public: { includes: [folder] }, install: true });
  const box = plainProject(
    { 'a/x.h': 'a', 'b/x.h': 'b', 'taken/lib': '' },
    { targets: { a: headers('a'), b: headers('b') } },
  );
  for (const [args, message] of [
    [['--prefix', 'new'], /both .*a\/x.h of a and .*b\/x.h of b/],
    [['a', '--prefix', 'taken'], /taken\/lib is not a folder/],
    [['app', '--prefix', 'new'], /app is not meant to be installed/],
    [[], /needs a prefix/],
  ])
    expect(await box.offload(['install', ...args])).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  expect([box.exists('new'), readdirSync(box.path('taken'))]).toEqual([false, ['lib']]);
});

test.each(['gcc', 'clang-19'])("with %s, a library's names follow its version, and come back when lost", async (c) => {
  const library = { kind: 'shared', sources: ['v.c'] };
  const files = { 'main.c': printing('v()', 'int v(void);'), 'v.c': 'int v(void) { return 1; }' };
  const box = plainProject(files, { compilers: { c }, app: { deps: ['v'] }, targets: { v: library } });
  const names = async (version) => {
    reconfigure(box, ({ targets }) => Object.assign(targets.v, { version }));
    await box.build();
    expect(await box.output('build/release/app')).toBe('1');
    const entries = readdirSync(box.path('build/release'), { withFileTypes: true }).filter(({ name }) =>
      name.startsWith('libv'),
    );
    return entries.map((entry) =>
      entry.isSymbolicLink() ? `${entry.name} > ${readlinkSync(box.path(`build/release/${entry.name}`))}` : entry.name,
    );
  };
  expect(await names('1.2')).toEqual(['libv.so > libv.so.1.2', 'libv.so.1 > libv.so.1.2', 'libv.so.1.2']);
  expect(await names('1')).toEqual(['libv.so > libv.so.1', 'libv.so.1']);
  expect(await names(undefined)).toEqual(['libv.so']);
  const versioned = await names('2.0');
  box.write({ 'build/release/libv.so.2': null });
  expect(await names('2.0')).toEqual(versioned);
  await box.offload(['clean']);
  expect(box.exists('build')).toBe(false);
});
