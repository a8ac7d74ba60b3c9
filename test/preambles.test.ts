// What goes into a preamble, who shares it, and how its messages and code stay those of plain clang.
import { cpSync, readdirSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  CUDA,
  HIP,
  kernel,
  main,
  PLATFORMS,
  PRELUDE,
  sandbox,
  TINY,
  tinyConfig,
  tinyProject,
} from './support/index.ts';
import { commands, launched, sameAsClang } from './support/oracle.ts';
import { standInClang } from './support/other-clangs.ts';

const ONE_ARCH = { archs: ['gfx90a'] };
const count = (result, flag) => commands(result).filter((argv) => argv.includes(flag)).length;
const made = (result) => count(result, '-emit-pch');
/** For each job that compiled the source, whether it had a preamble. */
const used = (result) =>
  commands(result).flatMap((argv) => (argv.at(-1).endsWith('.hip') ? argv.includes('-include-pch') : []));
const said = ({ diagnostics }) => diagnostics.map(({ text }) => text).join('');

/** A project whose toolchain has these headers. */
function withSdk(headers, files, { flags = [], ...config } = {}) {
  const sdk = Object.fromEntries(Object.entries(headers).map(([name, text]) => [`../sdk/include/${name}`, text]));
  const box = tinyProject({ ...sdk, ...files });
  const hip = [...TINY, '-resource-dir', box.path('../sdk'), ...flags];
  box.configure(tinyConfig({ ...ONE_ARCH, flags: { hip }, ...config }));
  return box;
}

function useClang(box, clang) {
  box.configure({ ...JSON.parse(box.read('offload.config.json')), compilers: { hip: clang } });
}

async function explained(box) {
  return (await box.offload(['explain'])).stdout;
}

describe("the SDK's templates", () => {
  const SDK = {
    'stddef.h': `#pragma once
struct Sdk {};
#pragma clang force_cuda_host_device begin
template <class T> int pick(T) { return 1; }
template <class T> int operator+(T, T) { return 1; }
template <class T> int choose(T t) { return pick(t) * (t + t); }
inline int chosen() { return choose(Sdk{}); }
#pragma clang force_cuda_host_device end
namespace std { struct Tag {}; template <class T> int get(T) { return 1; } }
template <class T> int getting(T t) { return get(t); }
inline int got() { return getting(std::Tag{}); }`,
  };
  const source = (code) => `#include <stddef.h>\n#include "gpu.h"\n${code}\nint a() { return chosen() * got(); }`;

  test.each([
    ['a function', 'inline int pick(Sdk) { return 2; }'],
    ['an operator', '#define OP(op) inline int operator op(Sdk, Sdk) { return 2; }\nOP(+)'],
    ['a function whose name a macro spells', '#define NAME pick\ninline int NAME(Sdk) { return 2; }'],
    ['a function in std', 'namespace std { inline int get(Tag) { return 2; } }'],
  ])('still find %s that a header adds later', async (_, code) => {
    const box = withSdk(SDK, { 'src/a.hip': source('#include "late.h"'), 'src/late.h': code });
    expect(used(await box.build())).toEqual([true, true]);
    expect(await box.output('build/release/app')).toBe('2');
  });
});

describe.each(PLATFORMS)('with debug information, $name', ({ test, clang, extension, archs }) => {
  test("has a preamble, and clang's bytes", async () => {
    const box = sandbox({
      'gpu.h': PRELUDE,
      [`k.${extension}`]: `#include <stdint.h>\n${kernel('a', 'sizeof(int8_t)', 'int8_t x;')}`,
    });
    // ptxas records the names of its temporary files.
    const only = extension === 'cu' ? ['--offload-device-only', '-S'] : ['-c'];
    for (const level of ['-O0', '-O2']) {
      const argv = [clang, ...TINY, '-w', '-cuid=fixed', `--offload-arch=${archs[0]}`, '-g', level, ...only];
      const options = { env: { OFFLOAD_PREAMBLE: '1' } };
      const { steps } = await sameAsClang(box, [...argv, `k.${extension}`, '-o', `k${level}.out`], options);
      expect(steps).toContain(`preamble ${archs[0]}`);
    }
  });
});

describe('a warning', () => {
  const shift = (name) => `template <class T> int ${name}(T t) { return t << 40; }\n`;

  test("from inside the layers needs no second compile, and has the source's includes", async () => {
    const box = withSdk(
      {
        'hip/sdk.h': '#pragma once\n\n#include <inner.h>',
        'inner.h': shift('inner'),
        'stddef.h': `#pragma once\n${shift('outer')}`,
      },
      {
        'src/a.hip': `// one\n#include <hip/sdk.h>\n#include "top.h"\n${kernel('a', '2', 'int b() { return inner(1) + outer(1); }')}`,
        'include/top.h': '#pragma once\n\n#include <stddef.h>',
      },
      { flags: ['-Wsystem-headers', '-Wno-builtin-macro-redefined', '-Wno-macro-redefined'] },
    );
    const ours = await box.build();
    expect(used(ours)).toEqual([true, true]);
    expect(said(ours)).toContain('from src/a.hip:3:\nIn file included from include/top.h:3:');
    expect(said(ours)).toBe(said(await box.build(['--exact'])));
  });

  test('from a back end costs its second run only once', async () => {
    const loop = '__global__ void k(volatile int *n) {\n#pragma unroll\nfor (int i = 0; i < *n; i += *n) n[i] = i;\n}';
    const box = tinyProject({ 'src/a.hip': kernel('a', '2', loop) }, ONE_ARCH);
    const edit = async (factor, code) => {
      box.write({ 'src/a.hip': kernel('a', factor, code) });
      const result = await box.build();
      return [
        result.ran.flatMap((job) => /^(?:codegen|compile)(?=.*gfx)/.exec(job) ?? []),
        said(result).match(/hip:\d+/)?.[0],
      ];
    };
    expect(await edit('2', loop)).toEqual([['codegen', 'compile'], 'hip:2']);
    expect(await edit('3', `\n${loop}`)).toEqual([['compile'], 'hip:3']);
    expect(await edit('4', '')).toEqual([['compile'], undefined]);
    expect(box.digests()).toEqual(await box.cleanDigests());
    expect(await edit('5', '')).toEqual([['codegen'], undefined]);
  });
});

describe('precompile', () => {
  const COMMON = '#pragma once\n#include "gpu.h"\n#include "n.h"\n';
  const project = (files, config) =>
    tinyProject(
      {
        'include/common.h': COMMON,
        'include/n.h': '#define N 2',
        'src/a.hip': `#include "common.h"\n${kernel('a', 'N')}`,
        ...files,
      },
      { ...ONE_ARCH, precompile: ['include/common.h'], ...config },
    );

  test('serves only the sources that start with the header, and follows edits, shadows and checkouts', async () => {
    const box = project({ 'src/b.hip': `#define B\n#include "common.h"\n${kernel('b')}` });
    const first = await box.build();
    expect([made(first), used(first).sort()]).toEqual([2, [false, false, true, true]]);
    expect(await explained(box)).toContain('precompile is off: the source starts with none of its headers');
    box.write({ 'src/b.hip': null });

    // The first checkout keeps its header, so a record that named that would still hold.
    cpSync(box.root, `${box.root}-other`, { recursive: true, filter: (path) => !path.endsWith('/build') });
    box.root += '-other';
    expect(count(await box.build(), '-cc1')).toBe(0);
    for (const [files, expected] of [
      [{ 'include/n.h': '#define N 3' }, '3'],
      [{ 'include/n.h': '#define N 4' }, '4'],
      [{ 'src/common.h': '#define N 5' }, '5'],
    ]) {
      box.write(files);
      box.configure({
        ...JSON.parse(box.read('offload.config.json')),
        targets: { app: { kind: 'executable', sources: ['src/*.{hip,cpp}'] } },
      });
      await box.build();
      expect(await box.output('build/release/app')).toBe(expected);
    }
  });

  test("keeps clang's paths, warnings and later overloads, also under -g", async () => {
    const box = project(
      {
        'include/common.h': `${COMMON}inline int early(int x) { return x << 40; }
template <class T> int late(T t) { return t << 41; }
inline const char *file() { return __FILE__; }
inline const char *caller(const char *name = __builtin_FILE()) { return name; }
inline const char *called() { return caller(); }
struct S {};
template <class T> int pick(T) { return 1; }
template <class T> int choose(T t) { return pick(t); }
inline int chosen() { return choose(S{}); }`,
        'include/n.h': '#warning inner',
        'src/a.hip': `\n#include "way.h"\nint pick(S) { return 2; }
int a() { printf("%s %s ", file(), called()); return late(0) * 0 + chosen(); }`,
        'src/way.h': '#ifndef WAY_H\n#define WAY_H\n#include "../include/common.h"\n#endif',
      },
      { flags: { hip: [...TINY, '-g'] }, app: { sources: ['src/*.{hip,cpp}'] } },
    );
    const ours = await box.build();
    expect(used(ours)).toEqual([true, true]);
    expect(await box.output('build/release/app')).toBe('src/../include/common.h src/../include/common.h 2');
    expect(box.read('build/release/app')).not.toMatch(/\/proc\/self|offload-test/);
    expect(ours.diagnostics).toHaveLength(3);
    expect(said(ours)).toBe(said(await box.build(['--exact'])));
  });

  test("leaves an error that points into the header in clang's words", async () => {
    const box = project({
      'include/common.h': `${COMMON}template <class T> int bad(T t) { return t.x; }`,
      'src/a.hip': '\n#include "common.h"\nint a() { return bad(1); }',
    });
    const ours = await box.tryBuild();
    expect([ours.status, made(ours)]).toEqual([1, 2]);
    expect(said(ours)).toBe(said(await box.tryBuild(['--exact'])));
  });

  test.each([
    [
      'loses a variable',
      `${COMMON}static __device__ int state;\ninline void set(int *to) { *to = *(int *)&state; }`,
      /compiles differently.*state/,
    ],
    ['has no guard', '#ifndef C_H\n#define C_H\n#include "gpu.h"\n#endif\n#define N 2', /include guard/],
    ['names its source', `${COMMON}inline auto base() { return __BASE_FILE__; }`, /__BASE_FILE__/],
    ['is a system header by its own word', `${COMMON}#pragma GCC system_header`, /warns differently/],
  ])('refuses a header that %s', async (_, header, reason) => {
    const result = await project({ 'include/common.h': header }).build();
    expect(used(result)).toEqual([false, false]);
    expect(said(result)).toContain('include/common.h is not precompiled');
    expect(said(result)).toMatch(reason);
  });

  test('is off where the header would notice the way to it, and says so of a missing file', async () => {
    const box = project(
      {
        'include/common.h': '#pragma once\n#ifdef WAY_H\n#define N 3\n#else\n#define N 2\n#endif',
        'include/way.h': '#ifndef WAY_H\n#define WAY_H\n#include "common.h"\n#endif',
        'src/a.hip': `#include "way.h"\n${kernel('a', 'N')}`,
      },
      { precompile: ['include/common.h', 'typo.h'] },
    );
    expect(said(await box.build())).toContain('typo.h is not precompiled');
    expect(await box.output('build/release/app')).toBe('3');
  });

  test("works in the launcher, with clang's depfile", async () => {
    const box = project();
    const argv = [HIP.clang, ...TINY, '--offload-arch=gfx90a', '-cuid=x', '-Iinclude', '-MD', '-c', 'src/a.hip'];
    const { steps } = await sameAsClang(box, argv, { env: { OFFLOAD_PRECOMPILE: box.path('include/common.h') } });
    expect(steps).toContain('preamble gfx90a');
  });

  test('may be an option of offload cc, and of offload wrap in any folder', async () => {
    const compile = [HIP.clang, ...TINY, '--offload-arch=gfx90a', '-I../include', '-c', 'a.hip'];
    for (const [args, cwd] of [
      [['cc', '--precompile', '../include/common.h'], 'src'],
      [['wrap', '--precompile', 'include/common.h', 'env', '-C', 'src'], '.'],
    ]) {
      const box = project();
      await box.offload([...args, ...compile], { cwd, env: { OFFLOAD_LOG: box.path('log') } });
      expect(box.read('log')).toMatch(/"step":"preamble"/);
    }
  });

  test('is suggested by explain and the report, for the heavy header alone', async () => {
    const files = {
      'include/common.h': `${COMMON}${'int declared();\n'.repeat(12000)}`,
      'include/way.h': '#pragma once\n#include "common.h"\nint way();',
      'src/a.hip': `#include <stddef.h>\n#include "way.h"\n${kernel('a')}`,
      'src/b.hip': kernel('b'),
    };
    const box = project(files, { precompile: [] });
    await box.build(['--report', 'report.html']);
    expect((await explained(box)).match(/adding '.*'/g)).toEqual(["adding 'include/common.h'"]);
    expect(box.read('report.html')).toMatch(/in 1 source: adding &#39;include\/common.h/);
  });
});

describe('a preamble in the cache', () => {
  const SDK = {
    'stddef.h': '#include <part.h>\n#if __has_include(<extra.h>)\n#define M 10\n#else\n#define M 1\n#endif',
    'part.h': '#define N 2',
  };
  const source = (factor = '') => `#include <stddef.h>\n${kernel('a', `N * M${factor}`)}`;

  test('serves another project, unless its folders or macros would change it', async () => {
    const box = withSdk(SDK, { 'src/a.hip': source() });
    expect(made(await box.build())).toBe(2);
    expect(readdirSync(box.path('build'), { recursive: true }).filter((name) => name.endsWith('.pch'))).toEqual([]);
    const config = JSON.parse(box.read('offload.config.json'));
    for (const [name, files, more, preambles, expected] of [
      ['other', {}, {}, 0, '2'],
      ['macro', {}, { defines: { NDEBUG: true } }, 2, '2'],
      ['shadow', { 'shadow/part.h': '#define N 3' }, {}, 2, '3'],
      ['probe', { 'probe/extra.h': '' }, {}, 2, '20'],
    ]) {
      box.root = `${box.home}/${name}`;
      box.write({ 'src/a.hip': source(), 'src/main.cpp': main('a'), [`${name}/gpu.h`]: PRELUDE, ...files });
      box.configure({ ...config, includes: [name], ...more });
      expect([name, made(await box.build()), await box.output('build/release/app')]).toEqual([
        name,
        preambles,
        expected,
      ]);
    }
  });

  test("serves another checkout although it read that one's stub for the SDK", async () => {
    const files = { 'src/a.hip': source(), 'stubs/stub.h': '' };
    const box = withSdk({ ...SDK, 'part.h': '#include <stub.h>\n#define N 2' }, files, {
      flags: ['-idirafter', 'stubs'],
    });
    await box.build();
    await box.output(['mv', box.root, `${box.root}-moved`]);
    box.root += '-moved';
    box.write({ build: null });
    expect((await box.build()).ran).toEqual([]);
    box.write({ 'src/a.hip': source(' * 2') });
    const result = await box.build();
    expect([made(result), used(result)]).toEqual([0, [true, true]]);
  });

  test('counts towards the limit, and is made again after its eviction', async () => {
    const box = withSdk(SDK, { 'src/a.hip': source() }, {});
    useClang(box, standInClang(box));
    const folder = `${box.cache}/offload-v1/aids`;
    const aids = () => readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.pch'));
    await box.offload(['cache', 'clear']);
    await box.build();
    expect(aids()).toHaveLength(2);
    const size = aids().reduce((sum, name) => sum + statSync(`${folder}/${name}`).size, 0);
    const { bytes } = JSON.parse((await box.offload(['cache', 'stats', '--json'])).stdout);
    await box.offload(['cache', 'clear']);
    box.write({ build: null });
    // All the rest fits, so only the preambles can pass this limit.
    await box.build([], { env: { OFFLOAD_CACHE_SIZE: `${bytes - size}` } });
    expect(aids().length).toBeLessThan(2);
    box.write({ 'src/a.hip': source(' * 2') });
    expect(used(await box.build())).toEqual([true, true]);
  });

  test('that is evicted under a job is made again', async () => {
    const box = withSdk(SDK, { 'src/a.hip': source() });
    const evict = `*-include-pch*a.hip) mkdir ${box.home}/once 2>/dev/null && rm -r ${box.cache}/offload-v1/aids;;`;
    useClang(box, standInClang(box, evict));
    const result = await box.build(['-j1']);
    expect(made(result)).toBeGreaterThan(2);
    expect(used(result).at(-1)).toBe(true);
  });
});

describe.each([
  { ...CUDA, flags: ['--offload-device-only', '-S'], assembly: 'membar.gl;' },
  { ...HIP, flags: ['-ffast-math', '-c'], assembly: 's_nop 0' },
])('a large $name compile that is not staged', ({ test, clang, extension, archs, flags, assembly }) => {
  test("is a hit while its IR is unchanged, with clang's bytes and messages", async () => {
    const name = `k.${extension}`;
    // A table makes the output large, and costs little time.
    const source = (host, factor, loop = '') => `#include <stddef.h>\n#include "gpu.h"\n${host}
__device__ int table[${extension === 'cu' ? 600000 : 50000}] = {[${extension === 'cu' ? 599999 : 49999}] = 1};
__global__ void k(float *a) { a[0] = a[1] * ${factor} + a[2]; asm volatile("${assembly}"); ${loop} }`;
    const box = sandbox({ 'gpu.h': PRELUDE });
    const argv = [
      clang,
      ...TINY,
      '-Wno-c99-designator',
      '-Wno-unknown-cuda-version',
      '-O2',
      '-cuid=x',
      `--offload-arch=${archs[0]}`,
      ...flags,
    ];
    const deviceSteps = async (text) => {
      box.write({ [name]: text, out: '', 'out.d': '' });
      const { steps } = await sameAsClang(box, [...argv, '-MD', name, '-o', 'out'], { env: { OFFLOAD_PREAMBLE: '1' } });
      return steps.flatMap((step) => /^(?:parse|compile)(?= )/.exec(step) ?? []);
    };
    expect(await deviceSteps(source('', 3))).toEqual(['compile', 'parse']);
    expect(await deviceSteps(source('\nint host() { return 1 << 40; }', 3))).toEqual(['parse']);
    expect(await deviceSteps(source('', 5))).toEqual(['compile', 'parse']);
    // Only the whole job knows where its back end warns.
    const loop = '_Pragma("unroll") for (int i = 0; i < *(volatile float *)a; i += *a) a[i] = i;';
    const silenced = '#pragma clang diagnostic ignored "-Wpass-failed"';
    expect(await deviceSteps(source(silenced, 5, loop))).toEqual(['compile', 'parse']);
    expect(await deviceSteps(source('', 5, loop))).toEqual(['compile', 'parse']);
    expect(await deviceSteps(source('\n', 5, loop))).toEqual(['compile']);
  });
});

CUDA.test('explain names __CUDA_ARCH_LIST__ when that is why an old arch is compiled again', async () => {
  const files = { 'src/a.hip': null, 'src/a.cu': kernel('a', '2', 'constexpr int list[] = {__CUDA_ARCH_LIST__};') };
  const box = tinyProject(files, { archs: ['sm_80'] });
  await box.build();
  expect((await box.offload(['explain', '--arch', 'sm_80,sm_90'])).stdout).toMatch(/__CUDA_ARCH_LIST__ changed.*sm_80/);
});

describe('under the new offload driver, HIP', () => {
  // The optimiser names the values into which it breaks the array.
  const code =
    '__global__ void k(float *x) { float two[2] = {x[0], x[1]}; for (int i = 0; i < x[2]; i++) two[0] += two[1] * x[i]; *x = two[0]; }';
  const argv = [
    'clang++-22',
    ...TINY,
    '--offload-new-driver',
    '-O3',
    '-cuid=x',
    '--offload-arch=gfx90a',
    '-c',
    'k.hip',
  ];
  const project = () => sandbox({ 'gpu.h': PRELUDE, 'k.hip': kernel('a', '2', code) });

  test("is staged, with clang's bytes", async () => {
    const box = project();
    expect((await sameAsClang(box, argv)).steps).toContain('codegen gfx90a');
    box.write({ 'k.hip': `${box.read('k.hip')}\nint host() { return 1; }` });
    expect((await launched(box, argv)).steps).toEqual(['compile', 'embed', 'parse gfx90a']);
  });

  test('is not staged where its bitcode is the output', async () => {
    const { steps } = await sameAsClang(project(), [...argv, '--offload-device-only', '-emit-llvm']);
    expect(steps).toEqual(['compile gfx90a']);
  });
});
