// Under default settings no file is lost, and the program is the one that the plain compiler builds.
import { chmodSync, chownSync, mkdirSync, statSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { cudaTest, HIP, sandbox, TINY, tinyConfig } from './support/index.ts';
import { NVCC } from './support/nvcc.ts';
import { launched, messagesOf } from './support/oracle.ts';

const SM = '-arch=sm_80';
const HIPCC = [HIP.clang, ...TINY, '-fPIC', '--offload-arch=gfx90a'];
const commandOf = (run, outputs) => ({ targets: { g: { kind: 'command', run, outputs } } });

async function succeeds(box, argv, options) {
  const { status, stderr, passedThrough } = await launched(box, argv, options);
  expect([status, passedThrough], stderr).toEqual([0, undefined]);
}

describe('an output', () => {
  for (const [run, compiler, output] of [
    [test, 'gcc', 'm.c'],
    [test, 'gcc', './m.c'],
    [cudaTest, NVCC, 'm.c'],
  ])
    run(`that is the source, as ${output}, is left to ${compiler} to refuse`, async () => {
      const box = sandbox({ 'm.c': 'int precious;' });
      expect((await launched(box, [compiler, '-c', 'm.c', '-o', output])).status).not.toBe(0);
      expect(box.read('m.c')).toBe('int precious;');
    });

  test('that is an input of its link is linked anew each time', async () => {
    const box = sandbox({ 'a.c': 'int a;', 'b.c': 'int b;', 'c.c': 'int c;' });
    for (const name of ['a', 'b']) {
      await box.output(['clang-19', '-c', `${name}.c`, '-o', 'all.o']);
      await box.output(['clang-19', '-c', 'c.c']);
      await launched(box, ['clang-19', '-fuse-ld=lld', '-r', 'all.o', 'c.o', '-o', 'all.o']);
      expect((await box.output(['nm', '-j', 'all.o'])).split('\n')).toEqual([name, 'c']);
    }
  });

  const DEVICE_ERROR = '#ifdef __HIP_DEVICE_COMPILE__\n#error\n#endif';
  for (const [run, argv, source, text] of [
    [test, ['gcc'], 'k.c', 'int v'],
    [test, ['clang-19'], 'k.c', 'int v'],
    [test, HIPCC, 'k.hip', DEVICE_ERROR],
    [test, HIPCC, 'k.hip', DEVICE_ERROR.replace('ifdef', 'ifndef')],
    [cudaTest, [NVCC, SM], 'k.cu', 'int v'],
  ])
    run(`outlasts an error in ${JSON.stringify(text)} just as under ${argv[0]}`, async () => {
      const box = sandbox({ [source]: text, 'k.o': 'old' });
      await box.exec([...argv, '-c', source]);
      const plain = box.exists('k.o');
      box.write({ 'k.o': 'old' });
      expect((await launched(box, [...argv, '-c', source])).status).not.toBe(0);
      expect(box.exists('k.o')).toBe(plain);
    });

  test('gets the group of a setgid folder, cold and warm', async ({ skip }) => {
    const group = process.getuid() === 0 ? 4242 : process.getgroups().find((id) => id !== process.getgid());
    skip(group === undefined, 'there is no second group');
    const box = sandbox({ 'm.c': 'int v;' });
    mkdirSync(box.path('team'));
    chownSync(box.path('team'), process.getuid(), group);
    chmodSync(box.path('team'), 0o2770);
    for (const _ of ['cold', 'warm']) {
      await succeeds(box, ['clang-19', '-c', 'm.c', '-o', 'team/m.o']);
      expect(statSync(box.path('team/m.o')).gid).toBe(group);
    }
  });
});

describe("a command's output", () => {
  test('is whole again after a kill of the build, and the command is gone', async () => {
    const script = 'echo half > gen.h; if [ -e slow ]; then echo $$ > pid; exec sleep 100; fi; echo whole >> gen.h';
    const box = sandbox({ 'gen.sh': script, 'offload.config.json': commandOf(['sh', 'gen.sh'], ['gen.h']) });
    await box.build();
    box.write({ slow: '', 'gen.sh': `${script}\n` });
    const { child } = box.startOffload(['build']);
    onTestFinished(() => child.kill('SIGKILL'));
    await vi.waitFor(() => expect(box.read('pid')).toMatch(/\d\n/), 60_000);
    child.kill('SIGKILL');
    await vi.waitFor(async () => {
      expect(box.read('gen.h')).toBe('half\nwhole\n');
      expect((await box.exec(['grep', '-q', 'sleep', `/proc/${box.read('pid').trim()}/cmdline`])).status).not.toBe(0);
    }, 60_000);
  });

  test('keeps what was written by hand, through builds and a clean', async () => {
    const run = ['sh', '-c', 'grep -qs generated notes.h || echo generated >> notes.h'];
    const box = sandbox({ 'notes.h': 'one\n', 'offload.config.json': commandOf(run, ['notes.h']) });
    await box.build();
    expect(box.read('notes.h')).toBe('one\ngenerated\n');
    box.write({ 'notes.h': 'two\n' });
    await box.build();
    await box.offload(['clean']);
    expect(box.read('notes.h')).toBe('two\ngenerated\n');
  });

  test('stays private when it comes from the cache', async () => {
    const box = sandbox({ 'offload.config.json': commandOf(['sh', '-c', 'umask 77; echo made-up > key'], ['key']) });
    await box.build();
    box.write({ key: null });
    expect((await box.build()).ran).toEqual([]);
    expect(statSync(box.path('key')).mode & 0o777).toBe(0o600);
  });

  test('follows a variable that the config does not name', async () => {
    const box = sandbox({ 'offload.config.json': commandOf(['sh', '-c', 'printf %s "$FLAVOUR" > out'], ['out']) });
    for (const FLAVOUR of ['one', 'two']) {
      await box.build([], { env: { FLAVOUR } });
      expect(box.read('out')).toBe(FLAVOUR);
    }
  });
});

describe("a wrapper's variable", () => {
  const files = {
    'g++': '#!/bin/sh\nexec g++ $SITE_FLAGS "$@"\n',
    'm.cpp': '#ifndef V\n#define V 1\n#endif\nint main() { return V; }',
  };

  cudaTest("reaches nvcc's host compiler, and is in the key", async () => {
    const box = sandbox(files);
    for (const value of [2, 3]) {
      await succeeds(box, [NVCC, '-ccbin', box.path('g++'), '-c', 'm.cpp'], { env: { SITE_FLAGS: `-DV=${value}` } });
      await box.output(['gcc', 'm.o', '-o', 'app']);
      expect((await box.exec(['./app'])).status).toBe(value);
    }
  });

  test.each(['g++', 'clang++-19'])("reaches a config's wrapper of %s", async (compiler) => {
    const box = sandbox({ ...files, 'g++': files['g++'].replace('g++', compiler) });
    box.configure({ compilers: { cxx: './g++' }, targets: { app: { kind: 'executable', sources: ['m.cpp'] } } });
    for (const value of [2, 3]) {
      await box.build([], { env: { SITE_FLAGS: `-DV=${value}` } });
      expect((await box.exec(['build/release/app'])).status).toBe(value);
    }
  });
});

describe("nvcc's module IDs", () => {
  const TILE = `#include "n.h"
namespace { struct Tile { static int size() { return N; } }; }
template <int> int size() { return Tile::size(); }
template int size<N>();`;
  const SIZES = '#include <cstdio>\ntemplate <int> int size();\nint main() { printf("%d %d", size<1>(), size<2>()); }';
  const REGISTERS = `void add(void (*)());
namespace {
__global__ void fill(float *p) { *p = 1; }
struct R { R() { add([] { fill<<<1, 1>>>(nullptr); }); } } r;
}`;

  cudaTest('keep anonymous namespaces apart, though one command made both objects', async () => {
    const box = sandbox({ 'k.cu': TILE, 'm.cpp': SIZES });
    for (const n of [1, 2]) {
      box.write({ 'n.h': `#define N ${n}` });
      await succeeds(box, [NVCC, SM, '-c', 'k.cu']);
      await box.output(['mv', 'k.o', `${n}.o`]);
    }
    await box.output([NVCC, '1.o', '2.o', 'm.cpp', '-o', 'app']);
    expect(await box.output('./app')).toBe('1 2');
  });

  for (const [what, source, env] of [
    ['one source', '../r.cu', () => ({})],
    ['namesakes under a base folder', 'r.cu', (box) => ({ OFFLOAD_BASE_DIR: box.root })],
  ])
    cudaTest(`let a device link take ${what} from two folders`, async () => {
      const main = 'void add(void (*)()) {} int main() {}';
      const box = sandbox({ 'r.cu': REGISTERS, 'a/r.cu': REGISTERS, 'b/r.cu': REGISTERS, 'm.cpp': main });
      for (const cwd of ['a', 'b']) await succeeds(box, [NVCC, SM, '-dc', source, '-o', 'r.o'], { cwd, env: env(box) });
      await box.output([NVCC, SM, 'a/r.o', 'b/r.o', 'm.cpp', '-o', 'app']);
    });
});

describe('a second build tree gets hits without a base folder', () => {
  for (const [run, argv, source, text] of [
    [test, HIPCC, 'k.hip', '__attribute__((device)) int v;'],
    [cudaTest, [NVCC, SM], 'k.cu', 'template <int> __global__ void k() {}\ntemplate __global__ void k<1>();'],
  ])
    run(`with ${argv[0]}`, async () => {
      const box = sandbox({ [source]: text, 'a/empty': '', 'b/empty': '' });
      const compile = (cwd) => launched(box, [...argv, '-c', box.path(source), '-o', 'k.o'], { cwd });
      expect((await compile('a')).jobs).not.toEqual([]);
      expect((await compile('b')).jobs).toEqual([]);
      expect(box.digest('b/k.o')).toBe(box.digest('a/k.o'));
    });
});

describe("clang's -cuid differs", () => {
  const UNIT = 'static __attribute__((device)) int v;\nvoid *NAME() { return &v; }';

  test('between two compiles to one name', async () => {
    const box = sandbox({ 'k.hip': UNIT });
    for (const name of ['f', 'g']) {
      await succeeds(box, [...HIPCC, `-DNAME=${name}`, '-c', 'k.hip']);
      await box.output(['mv', 'k.o', `${name}.o`]);
    }
    await box.output(['ld', '-r', 'f.o', 'g.o', '-o', 'both.o']);
  });

  test.each([
    ['with names', (name) => ({ name })],
    ['without', () => null],
  ])('between two projects of one layout, %s', async (_, manifest) => {
    const box = sandbox();
    const targets = { kernels: { kind: 'static', sources: ['k.hip'] } };
    for (const name of ['f', 'g']) {
      box.write({ [`${name}/k.hip`]: UNIT.replace('NAME', name) });
      box.write({ [`${name}/offload.config.json`]: tinyConfig({ archs: ['gfx90a'], targets }) });
      box.write({ [`${name}/package.json`]: manifest(name) });
      await box.build([], { cwd: name });
    }
    const archives = ['f', 'g'].map((name) => `${name}/build/release/libkernels.a`);
    await box.output(['ld', '-r', '--whole-archive', ...archives, '-o', 'both.o']);
  });
});

describe('with a preamble', () => {
  const SDK = `#pragma once
#define HD __attribute__((host, device))
struct Sdk { operator float() const { return 0; } int onHost() const { return 1; } };
template <class T> int pick(T) { return 1; }
template <class T> struct Trait { static const int value = 1; };
template <class T> int choose(T t) { return pick(t) * Trait<T *>::value; }
inline int chosen() { return choose(Sdk{}); }
int hostOnly();
extern int hostVariable;
__attribute__((device)) int deviceOnly();
constexpr int calls(bool b) { return b ? hostOnly() : 0; }
constexpr int throws(bool b) { return b ? throw 1 : 0; }
HD inline int reads(bool) { return hostVariable; }
HD inline int method(bool) { return Sdk{}.onHost(); }
HD inline int forDevice(bool) { return deviceOnly(); }
HD inline int harmless(bool b) { return b; }`;

  function withSdk(code, kind, flags = []) {
    const box = sandbox({ '../sdk/include/stddef.h': SDK, 'a.hip': `#include <stddef.h>\n${code}` });
    const hip = [...TINY, '-resource-dir', box.path('../sdk'), ...flags];
    box.configure(tinyConfig({ archs: ['gfx90a'], flags: { hip }, targets: { app: { kind, sources: ['a.hip'] } } }));
    return box;
  }
  const onDevice = (name) => `__attribute__((device)) int f(bool b) { return ${name}(b); }`;

  test.each([
    '#define NAME pick\nint NAME(Sdk) { return 2; }',
    'inline namespace v1 { int pick(Sdk) { return 2; } }',
    'template <class T> struct Trait<T *> { static const int value = 2; };',
  ])("the SDK's templates find %s", async (code) => {
    const box = withSdk(`${code}\nint main() { return chosen(); }`, 'executable');
    expect((await box.build()).ran).toContain('preamble app');
    expect((await box.exec(['build/release/app'])).status).toBe(2);
  });

  test.each([
    [onDevice('calls'), []],
    [onDevice('calls'), ['-O0']],
    [onDevice('calls'), ['-ffast-math']],
    [onDevice('throws'), []],
    [onDevice('reads'), []],
    [onDevice('method'), []],
    ['int f(bool b) { return forDevice(b); }', []],
    // These calls leave no code.
    ['__attribute__((device)) int f() { constexpr int n = calls(false); return n; }', []],
    ['__attribute__((device)) int f() { return false ? reads(true) : 0; }', []],
    ['__attribute__((device)) int f() { return 0; method(true); }', []],
    ['void f() { if (false) forDevice(true); }', []],
    ['template <int N> __attribute__((global)) void k() { if (N) throws(true); }\nvoid f() { (void)k<0>; }', []],
  ])('%s %j is refused as by clang, also after a good build', async (code, flags) => {
    const box = withSdk(`${onDevice('harmless')}\nint g() { return calls(true) + method(true); }`, 'static', flags);
    expect((await box.build()).ran).toContain('preamble app gfx90a');
    box.write({ 'a.hip': `#include <stddef.h>\n${code}` });
    const [ours, plain] = [await box.tryBuild(), await box.tryBuild(['--exact'])];
    expect([ours.status, messagesOf(ours)]).toEqual([1, messagesOf(plain)]);
    expect(messagesOf(ours).join()).toContain('error: ');
  });

  test('an error that no kernel reaches costs no plain compile', async () => {
    const unreached = 'HD inline int unused() { return calls(true); }\nint g() { return calls(true); }';
    const { events } = await withSdk(`${onDevice('harmless')}\n${unreached}`, 'static').build();
    const ofSource = events.filter(({ type, command }) => type === 'job-start' && command.at(-1) === 'a.hip');
    expect(ofSource.map(({ command }) => command.includes('-include-pch'))).toEqual([true, true]);
  });
});
