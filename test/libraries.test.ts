// biome-ignore-all lint/suspicious/noTemplateCurlyInString: that is how a .pc file names its variables.
import { describe, expect, onTestFinished, test } from 'vitest';
import { cudaTest, sandbox } from './support/index.ts';
import { GCC, plainProject, printing, reconfigure, runPathOf } from './support/plain-c.ts';

const pc = (fields) => `Name: n\nDescription: d\nVersion: 1.5\n${fields}\n`;

describe('through pkg-config', () => {
  test('a change of any .pc file that it reads, or of its path, rebuilds; a no-op asks nothing', async () => {
    const files = {
      'main.c': printing('VALUE'),
      'b/top.pc': pc('Requires: below'),
      'b/below.pc': pc('Cflags: -DVALUE=1'),
    };
    const box = plainProject({ ...files, 'c/below.pc': pc('Cflags: -DVALUE=4') }, { libraries: ['top >= 1.2'] });
    const value = async (...folders) => {
      const { processes } = await box.build([], {
        env: { PKG_CONFIG_PATH: folders.map((name) => box.path(name)).join(':') },
      });
      return [await box.output('build/release/app'), processes.length > 0];
    };
    expect(await value('a', 'b')).toEqual(['1', true]);
    expect(await value('a', 'b')).toEqual(['1', false]);
    box.write({ 'b/below.pc': pc('Cflags: -DVALUE=2') });
    expect(await value('a', 'b')).toEqual(['2', true]);
    box.write({ 'a/below.pc': pc('Cflags: -DVALUE=3') });
    expect(await value('a', 'b')).toEqual(['3', true]);
    expect(await value('c', 'b')).toEqual(['4', true]);
  });

  test('a pkg-config that is a script is asked on every build', async () => {
    const script = '#!/bin/sh\ncase "$*" in *--cflags*) cat flags;; esac\n';
    const box = plainProject({ 'main.c': printing('VALUE'), ask: script }, { libraries: ['any'] });
    for (const value of ['1', '2']) {
      box.write({ flags: `-DVALUE=${value}` });
      await box.build([], { env: { PKG_CONFIG: box.path('ask') } });
      expect(await box.output('build/release/app')).toBe(value);
    }
  });

  test('a missing library stops a watch before anything compiles, until its .pc file appears', async () => {
    const box = plainProject({ 'main.c': printing('VALUE') }, { app: { libraries: ['late'] } });
    const env = { PKG_CONFIG_PATH: box.path('pc') };
    const { child, until, done } = box.startOffload(['watch', '--exec', 'build/release/app'], { env });
    onTestFinished(async () => void (child.kill() && (await done)));
    const said = await until(({ stderr }) => stderr.includes('PKG_CONFIG_PATH') && stderr);
    expect(said).toMatch(/"late".*targets.app.libraries\[0\].*looked in .*\/pc, .*\/usr\/share\/pkgconfig/s);
    expect(box.exists('build/release')).toBe(false);
    box.write({ 'pc/late.pc': pc('Cflags: -DVALUE=41') });
    await until(({ stdout }) => stdout.includes('\n41\n'));
    box.write({ 'pc/late.pc': pc('Cflags: -DVALUE=42') });
    await until(({ stdout }) => stdout.includes('\n42\n'));
  });

  test('they pass through static and headers targets, and one off the usual paths is found when run', async () => {
    const box = plainProject(
      {
        'main.c': printing('inner() + FROM_PUBLIC, TEXT', '#include <api.h>\n#ifdef PRIVATE\n#error\n#endif', '%d %s'),
        'api/api.h': 'int inner(void);',
        'inner.c':
          '#include <zlib.h>\nint outside(void);\nint inner(void) { return outside() + PRIVATE + adler32(0, 0, 0); }',
        'é x/outside.c': 'int outside(void) { return 100; }',
        'pc/outside.pc': pc('Cflags: -DPRIVATE=10\nLibs: "-L${pcfiledir}/../é x" -loutside'),
        'pc/public.pc': pc(`Cflags: -DFROM_PUBLIC=1000 '-DTEXT="café $HOME"'`),
      },
      {
        app: { deps: ['api'] },
        targets: {
          api: { kind: 'headers', deps: ['inner'], public: { includes: ['api'], libraries: ['public'] } },
          inner: { kind: 'static', sources: ['inner.c'], libraries: ['outside', 'zlib'] },
        },
      },
    );
    await box.output(['gcc', '-shared', '-o', 'é x/liboutside.so', 'é x/outside.c']);
    await box.build([], { env: { PKG_CONFIG_PATH: box.path('pc') } });
    expect(await box.output('build/release/app')).toBe('1111 café $HOME');
  });
});

describe('from an SDK', () => {
  test('hip gives plain C the runtime, with no arch', async () => {
    const source = printing('hipGetErrorName(hipSuccess)', '#include <hip/hip_runtime_api.h>', '%s');
    const box = plainProject({ 'main.c': source }, { libraries: ['hip'] });
    await box.build();
    expect(await box.output('build/release/app')).toBe('hipSuccess');
    reconfigure(box, (config) => config.libraries.push('hip:rocnothing'));
    expect((await box.tryBuild()).errors[0].message).toMatch(/no library "rocnothing".*librocnothing.so.* in \//);
  });

  cudaTest('cuda does too, and the toolkit is on the run path only for a shared library of its own', async () => {
    const source = printing('cudaGetErrorName(cudaSuccess)', '#include <cuda_runtime_api.h>', '%s');
    const program = (keys) => ({ kind: 'executable', sources: ['main.c'], ...keys });
    const targets = {
      shared: program({ libraries: ['cuda:cudart'] }),
      byFlag: program({ flags: { link: ['-lcudart'] } }),
    };
    const box = plainProject({ 'main.c': source }, { libraries: ['cuda'], targets });
    await box.build();
    expect(await runPathOf(box, 'build/release/app')).toEqual([]);
    for (const name of ['app', 'shared', 'byFlag'])
      expect(await box.output(`build/release/${name}`)).toBe('cudaSuccess');
    for (const name of ['shared', 'byFlag'])
      expect((await runPathOf(box, `build/release/${name}`)).at(-1)).toMatch(/^\//);
  });

  cudaTest("with nvcc, a package's flags reach the host compiler, and the program names no toolkit", async () => {
    const app = {
      kind: 'executable',
      sources: ['main.cu', 'two.S'],
      libraries: ['odd', 'zlib', 'cuda:thrust'],
      rdc: true,
    };
    const box = sandbox({
      'main.cu':
        '#include <stdio.h>\n#include <zlib.h>\nextern int two;\nint main() { printf("%s %d %d\\n", LIST, _REENTRANT, two + (int)adler32(0, 0, 0)); }',
      'two.S': '.data\n.globl two\ntwo: .long 2\n.section .note.GNU-stack,"",%progbits\n',
      'odd.pc': pc(`Cflags: -pthread -fwrapv '-DLIST="a,b c"'\nLibs: -pthread -Wl,--as-needed`),
      'offload.config.json': { archs: ['sm_80'], compilers: { cuda: 'nvcc' }, targets: { app } },
    });
    expect((await box.build([], { env: { PKG_CONFIG_PATH: box.root } })).diagnostics).toEqual([]);
    expect(await box.output('build/release/app')).toBe('a,b c 1 3');
    expect(await runPathOf(box, 'build/release/app')).toEqual([]);
  });
});

describe.each([
  ['GCC', GCC],
  ['clang', { c: 'clang-19' }],
])('assembly with %s', (_, compilers) => {
  const data = (name, body) => `.data\n.globl ${name}\n${name}:\n${body}\n.section .note.GNU-stack,"",%progbits\n`;
  const config = {
    compilers,
    includes: ['first', 'second'],
    defines: { ADDED: 1 },
    flags: { compile: ['-Werror', '-g'] },
  };

  test('equals the plain command, and follows #include, .include and .incbin', async () => {
    const box = plainProject(
      {
        'main.c': printing('a[0], a[1], b[0]', 'extern char a[], b[];', '%d%c%c'),
        'a.S': data('a', '#include "value.h"\n.byte VALUE + ADDED\n.include "nested.inc"'),
        'b.s': data('b', '.include "nested.inc"'),
        'second/value.h': '#define VALUE 1',
        'second/nested.inc': '.incbin "blob"\n',
        'second/blob': 'x',
      },
      { ...config, app: { sources: ['main.c', '*.{s,S}'] } },
    );
    const after = async (files) => {
      box.write(files);
      const { ran, notices, diagnostics } = await box.build();
      expect([...notices, ...diagnostics]).toEqual([]);
      return [await box.output('build/release/app'), ran.filter((job) => job.startsWith('assemble')).length];
    };
    expect(await after({})).toEqual(['2xx', 2]);
    expect(await after({})).toEqual(['2xx', 0]);
    expect(await after({ 'second/value.h': '#define VALUE 2' })).toEqual(['3xx', 1]);
    expect(await after({ 'second/blob': 'y' })).toEqual(['3yy', 2]);
    expect(await after({ 'first/blob': 'z' })).toEqual(['3zz', 2]);
    expect(await box.differencesFromClang()).toEqual([]);
  });

  test('always runs if a macro names what it reads', async () => {
    const source = data('a', '.macro embed file\n.incbin "\\file"\n.endm\nembed blob');
    const files = { 'main.c': printing('a', 'extern char a;', '%c'), 'a.s': source };
    const box = plainProject(files, { ...config, app: { sources: ['main.c', 'a.s'] } });
    for (const blob of ['x', 'y']) {
      box.write({ blob });
      await box.build();
      expect(await box.output('build/release/app')).toBe(blob);
    }
  });
});
