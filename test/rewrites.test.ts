import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { TRIED } from '../packages/clang/src/rewrites/preamble-guard.ts';
import {
  CUDA,
  cudaTest,
  HIP,
  kernel,
  main,
  PLATFORMS,
  PRELUDE,
  platformProject,
  sandbox,
  TINY,
  tinyConfig,
  tinyProject,
} from './support/index.ts';
import { messagesIn, sameAsClang } from './support/oracle.ts';
import { standInClang } from './support/other-clangs.ts';

const MATHS = `#include "gpu.h"
template <int N> __global__ void blend(float *a, const float *b, float w) {
  for (int i = 0; i < N; i++) a[i] = a[i] * w + b[i] / (w + i);
}
__device__ int calls;
__global__ void count() { calls++; }
void launch(float *a, float *b) { blend<7><<<1, 1>>>(a, b, 2); blend<64><<<1, 1>>>(a, b, 3); }
`;

describe.each(PLATFORMS)('the host split for $name', ({ test, clang, extension, archs }) => {
  const command = [clang, ...TINY, '-w', '-cuid=fixed', `--offload-arch=${archs[0]}`, '-c', `k.${extension}`];
  for (const [flags, applies] of [
    [['-O0'], true],
    [['-O3', '-fPIC'], true],
    [['-O2', '-g'], true],
    [['-O2', '-g', '-gsplit-dwarf'], true],
    [['-O2', '-ffunction-sections', '-fdata-sections', '-fno-addrsig'], true],
    [['-O2', '--offload-compress'], true],
    [['-O1', '-Xarch_host', '-fsanitize=address'], false],
    [['-O2', '-g', '-gz'], false],
    [['-O2', '-Wa,-L'], false],
    [['-O2', '-flto'], false],
    [['-O2', '-flto', '-ffat-lto-objects'], false],
  ]) {
    test(`is ${applies ? 'on' : 'off'} for ${flags.join(' ')}, and gives clang's bytes`, async () => {
      const { steps } = await sameAsClang(sandbox({ 'gpu.h': PRELUDE, [`k.${extension}`]: MATHS }), [
        ...command,
        ...flags,
      ]);
      expect(steps.includes('embed')).toBe(applies);
    });
  }
});

test.each([
  ['clang++-19', [], false],
  ['clang++-22', ['--no-offload-new-driver'], false],
  ['clang++-19', ['--offload-compress'], true],
])("%s %j gives clang's bundle (by its bundler: %s)", async (clang, flags, isStarted) => {
  const archs = '--offload-arch=gfx90a:xnack+,gfx906';
  const argv = [clang, ...TINY, ...flags, '-cuid=fixed', archs, '--offload-device-only', '-c', 'k.hip'];
  const { jobs, steps } = await sameAsClang(sandbox({ 'gpu.h': PRELUDE, 'k.hip': kernel('a') }), argv);
  expect([steps.includes('bundle'), jobs.some(({ step }) => step === 'bundle')]).toEqual([true, isStarted]);
});

describe('the staged device compile', () => {
  const command = ['clang++-19', ...TINY, '-cuid=fixed', '--offload-arch=gfx90a', '-c', 'k.hip'];

  test.each([
    [['-O1'], true],
    [['-O2'], true],
    [['-O3'], true],
    [['-Os'], true],
    [['-O3', '-g'], true],
    [['-O3', '-ffp-contract=off'], true],
    [
      [
        '-O3',
        '-munsafe-fp-atomics',
        '-fgpu-flush-denormals-to-zero',
        '-fno-unroll-loops',
        '-mllvm',
        '-amdgpu-early-inline-all',
      ],
      true,
    ],
    [['-O0'], false],
    [['-O3', '--offload-device-only', '-S', '-emit-llvm'], false],
    // One template kernel only: with -fgpu-rdc, clang 19 itself lists several in another order from run to run.
    [['-O3', '-fgpu-rdc', '--offload-device-only', '-S'], false, MATHS.replace('blend<64>', 'blend<7>')],
    [['-O3', '-ffp-contract=fast'], false],
    [['-O3', '-ffast-math'], false],
    [['-O3', '-Rpass=loop-unroll'], false],
  ])("with %j (on: %s) gives clang's bytes and messages", async (flags, applies, source = MATHS) => {
    const { steps } = await sameAsClang(sandbox({ 'gpu.h': PRELUDE, 'k.hip': source }), [...command, ...flags]);
    expect(steps.includes('codegen gfx90a')).toBe(applies);
  });

  test.each([
    ['warning', '__global__ void k(volatile int *n) {\n#pragma unroll\nfor (int i = 0; i < *n; i += *n) n[i] = i;\n}'],
    ['error', '__global__ void k() { asm volatile("no_such_instruction"); }'],
  ])("a back end's %s has its source position", async (severity, code) => {
    const { stderr, steps } = await sameAsClang(sandbox({ 'gpu.h': PRELUDE, 'k.hip': `#include "gpu.h"\n${code}` }), [
      ...command,
      '-O2',
    ]);
    expect(steps).toContain('parse gfx90a');
    expect(messagesIn(stderr).join()).toMatch(new RegExp(`k.hip:\\d+:\\d+: ${severity}`));
  });
});

describe.each(PLATFORMS)('an edit to host code in $name', (platform) => {
  platform.test('stops at the device front end', async () => {
    const source = `src/a.${platform.extension}`;
    const box = platformProject(platform);
    await box.build();
    box.write({ [source]: kernel('a').replace('return 2', 'return 1 + 2') });
    const { ran } = await box.build();
    const front = platform === HIP ? 'parse' : 'compile';
    expect(ran).toEqual(
      [
        `compile ${source}`,
        ...platform.archs.map((arch) => `${front} ${source} ${arch}`),
        `embed ${source}`,
        'link app',
      ].sort(),
    );
  });
});

cudaTest('a source that mentions __CUDA_ARCH_LIST__ follows the list of archs', async () => {
  const box = platformProject(CUDA, {
    'src/a.cu': kernel('a', 'sizeof(list) / sizeof(int)', 'constexpr int list[] = {__CUDA_ARCH_LIST__};'),
  });
  await box.build();
  expect((await box.build(['--arch', 'sm_80,sm_86,sm_90'])).ran).toContain('compile src/a.cu sm_80');
  expect(await box.output('build/release/app')).toBe('3');
  expect((await box.build()).ran).toEqual([]);
  expect(await box.output('build/release/app')).toBe('2');
});

describe('the preamble', () => {
  const ONE_ARCH = { archs: ['gfx90a'] };
  const preambles = ({ ran }) => ran.filter((job) => job.startsWith('preamble')).length;
  const precompiled = ({ events }) =>
    events
      .filter((event) => event.step === 'preamble' && event.arch && event.type === 'job-start')
      .flatMap(({ command }) => readFileSync(command.at(-1), 'utf8').match(/(?<=<).*(?=>)/g) ?? []);

  test.each([
    [
      'follows the top of guarded headers',
      '// c\n#include <stddef.h>\n#include "a.h"\n#include <limits.h>',
      ['stddef.h', 'stdint.h', 'float.h', 'limits.h'],
    ],
    ['stops at a macro', '#include <stddef.h>\n#define NDEBUG\n#include <assert.h>', ['stddef.h']],
    [
      'stops at a macro in the shape of a guard',
      '#include <stddef.h>\n#ifndef NDEBUG\n#define NDEBUG\n#include <assert.h>\n#endif',
      ['stddef.h'],
    ],
    ['stops at a condition', '#include <stddef.h>\n#if 0\n#include <stdint.h>\n#endif', ['stddef.h']],
    ['stops at a token in a header', '#include <stddef.h>\n#include "gpu.h"\n#include <stdint.h>', ['stddef.h']],
    [
      'stops at a header that is not on the list',
      '#include <stddef.h>\n#include <elf.h>\n#include <stdint.h>',
      ['stddef.h'],
    ],
    ['leaves out a vendored header', '#include <stddef.h>\n#include <thrust/own.h>\n#include <stdint.h>', ['stddef.h']],
    [
      'is not fooled by comments',
      '/* #include <elf.h> */\r\n// \\\n#include <elf.h>\n#include <stddef.h> // why\r\n',
      ['stddef.h'],
    ],
  ])('%s', async (_, top, expected) => {
    const files = {
      'src/a.hip': `${top}\n${kernel('a')}`,
      'src/a.h': '#ifndef A_H\n#define A_H\n#include <stdint.h>\n#include "b.h"\n#endif',
      'src/b.h': '#pragma once\n#include <float.h>',
      'vendor/thrust/own.h': 'int own();',
    };
    const box = tinyProject(files, { ...ONE_ARCH, flags: { hip: [...TINY, '-isystem', 'vendor'] } });
    expect(precompiled(await box.build())).toEqual(expected);
    expect(await box.differencesFromClang()).toEqual([]);
  });

  test('is shared by sources and checkouts, and made only when a job must run', async () => {
    const top = '#include <stdint.h>\n';
    const box = tinyProject({ 'src/a.hip': top + kernel('a'), 'src/b.hip': top + kernel('b') }, ONE_ARCH);
    expect(preambles(await box.build())).toBe(2);
    box.write({ 'src/a.hip': top + kernel('a', '3') });
    expect(preambles(await box.build())).toBe(0);
    box.write({ build: null });
    expect((await box.build()).ran).toEqual([]);

    await box.output(['mv', box.root, `${box.root}-moved`]);
    box.root += '-moved';
    box.write({ 'src/a.hip': top + kernel('a', '4') });
    expect(preambles(await box.build())).toBe(0);
    expect(box.digests()).toEqual(await box.cleanDigests());
  });

  test.each([[['-g', '-fdebug-macro']], [['-Xarch_host', '-fsanitize=undefined', '-Xarch_device', '-Rpass=none']]])(
    'is off under %j',
    async (flags) => {
      const box = tinyProject(
        { 'src/a.hip': `#include <stdint.h>\n${kernel('a')}` },
        { ...ONE_ARCH, flags: { hip: [...TINY, ...flags] }, app: { kind: 'static' } },
      );
      expect(preambles(await box.build())).toBe(0);
    },
  );

  test("is not used once a project's header gets into it, or a guard is already defined", async () => {
    const files = {
      'src/a.hip': `#include <stdio.h>\n${kernel('a', 'N', '#ifndef N\n#define N 1\n#endif').replace('"gpu.h"', '"gpu2.h"')}`,
      'include/gpu2.h': PRELUDE.replace(/.*printf.*/, ''),
    };
    const box = tinyProject(files, ONE_ARCH);
    await box.build();
    box.write({ 'include/features.h': '#include_next <features.h>\n#define N 2' });
    expect((await box.build()).processes.filter((argv) => argv.includes('-include-pch'))).toEqual([]);
    expect(await box.output('build/release/app')).toBe('2');

    const skipped = '#ifndef SKIP_H\n#define SKIP_H\n#include <limits.h>\n#endif';
    const source = `#include "skip.h"\n#ifdef INT_MAX\n#error a header was added\n#endif\n${kernel('a')}`;
    const guarded = tinyProject(
      { 'src/a.hip': source, 'src/skip.h': skipped },
      { ...ONE_ARCH, defines: { SKIP_H: true } },
    );
    await guarded.build();
    expect(await guarded.differencesFromClang()).toEqual([]);
  });

  test("messages that point into it are plain clang's, on a hit too", async () => {
    const box = tinyProject({ 'src/a.hip': `#include <stdint.h>\ntypedef char int32_t;\n${kernel('a')}` }, ONE_ARCH);
    const { diagnostics } = await box.tryBuild();
    expect(diagnostics.map(({ text }) => text).join()).toMatch(/typedef redefinition.*previous definition/s);
    expect(JSON.stringify(diagnostics)).not.toContain('preamble');

    box.configure(tinyConfig({ ...ONE_ARCH, flags: { hip: [...TINY, '-resource-dir', box.path('../sdk')] } }));
    box.write({ '../sdk/include/stddef.h': '#warning from the SDK' });
    box.write({ 'src/a.hip': `#include <stddef.h>\n${kernel('a')}` });
    const first = await box.build();
    box.write({ build: null });
    const again = await box.build();
    expect(first.diagnostics.map(({ text }) => text).join()).toContain('In file included from src/a.hip:1');
    expect([again.ran, again.diagnostics]).toEqual([[], first.diagnostics]);
  });

  test('is off for an SDK whose headers compile differently when precompiled', async () => {
    const poison = 'static __device__ int state;\ninline void set(int *to) { *to = *(int *)&state; }\n';
    const box = tinyProject({
      'src/a.hip': `#include <hip/state.h>\n${kernel('a', '2', '__global__ void get(int *x) { *x = state; }\nvoid use(int *x) { set(x); }')}`,
    });
    // The toolchain's own headers are trusted as an SDK's are, so the header goes into a copy of those.
    const resources = await box.output(['clang-19', '-print-resource-dir']);
    mkdirSync(box.path('../resources/include/hip'), { recursive: true });
    box.write({ '../resources/include/hip/state.h': `#define __device__ __attribute__((device))\n${poison}` });
    symlinkSync(`${resources}/lib`, box.path('../resources/lib'));
    const flags = { hip: [...TINY, '-resource-dir', box.path('../resources')] };
    box.configure({ ...JSON.parse(box.read('offload.config.json')), ...ONE_ARCH, flags });
    expect(preambles(await box.build())).toBe(0);
    expect(await box.differencesFromClang()).toEqual([]);

    box.write({
      '../resources/include/hip/state.h':
        '#pragma once\n#define __device__ __attribute__((device))\nextern __device__ int state;\nvoid set(int *);',
    });
    box.write({ 'src/a.hip': `#include <hip/state.h>\n${kernel('a')}` });
    expect(preambles(await box.build())).toBe(2);
  });

  describe('guard', () => {
    const guardRuns = ({ processes }) => processes.filter((argv) => /\/prefix\.h$/.test(argv.at(-1))).length;

    /** A project with an SDK that the guard must check. `configure` gives it other flags and archs. */
    function withSdk(header) {
      const source = `#include <hip/sdk.h>\n${kernel('a')}`;
      const box = tinyProject({ 'src/a.hip': source, '../resources/include/hip/sdk.h': header });
      const configure = (flags, archs = ['gfx90a']) => {
        const hip = [...TINY, '-resource-dir', box.path('../resources'), ...flags];
        box.configure(tinyConfig({ archs, flags: { hip }, app: { kind: 'static' } }));
      };
      configure([]);
      return { box, configure };
    }

    test('keeps a failure to the flags and the arch that gave it', async () => {
      const { box, configure } = withSdk('#if __cplusplus < 201703L || defined(__gfx906__)\n#error no\n#endif');
      configure(['-std=c++14']);
      expect((await box.tryBuild()).status).toBe(1);
      configure([], ['gfx906']);
      expect((await box.tryBuild()).status).toBe(1);
      expect(guardRuns(await box.tryBuild())).toBe(0);
      configure([]);
      expect(preambles(await box.build())).toBe(2);
      expect(await box.differencesFromClang()).toEqual([]);
    });

    test("is shared by archs, and by flags that can't matter", async () => {
      const { box, configure } = withSdk('int sdk();');
      expect(guardRuns(await box.build())).toBe(3);
      configure(['-O1', '-DX=1', '-Isrc', '-Wall', '-Werror', '-pedantic', '-ffunction-sections'], ['gfx1030']);
      const other = await box.build();
      expect([guardRuns(other), preambles(other)]).toEqual([0, 2]);
    });

    test('does not remember a header that was missing', async () => {
      const { box } = withSdk('#include <hip/part.h>');
      expect((await box.tryBuild()).status).toBe(1);
      box.write({ '../resources/include/hip/part.h': 'int part();' });
      expect(preambles(await box.build())).toBe(2);
    });

    test.each([
      ['the guard is killed', '*-emit-pch*prefix.h', 'kill -KILL $$'],
      ['the guard crashes', '*-include-pch*prefix.h', 'kill -SEGV $$'],
      ['the guard finds the disk full', '*-emit-pch*prefix.h', 'echo "error: No space left on device" >&2; exit 1'],
      ['the build of the plugin is killed', '*carry-over.cpp*', 'kill -TERM $$'],
      ['the trial of the plugin is killed', '*-emit-pch*pch?header', 'kill -KILL $$'],
      ['a preamble is killed', '*-emit-pch*preamble.h', 'kill -TERM $$'],
      ['a preamble finds the disk full', '*-emit-pch*preamble.h', 'echo "error: No space left on device" >&2; exit 1'],
    ])('and preambles are tried again after %s', async (_, pattern, trouble) => {
      const { box } = withSdk('int sdk();');
      box.write({ '../trouble': '' });
      const clang = standInClang(box, `${pattern}) if [ -e ${box.path('../trouble')} ]; then ${trouble}; fi;;`);
      const config = JSON.parse(box.read('offload.config.json'));
      box.configure({ ...config, compilers: { ...config.compilers, hip: clang } });
      const used = ({ events }) =>
        events.filter(({ type, command }) => type === 'job-start' && command.includes('-include-pch')).length;
      expect(used(await box.build())).toBe(0);
      box.write({ '../trouble': null });
      expect(used(await box.build())).toBe(2);
      expect((await box.build()).ran).toEqual([]);
    });
  });

  describe.each(PLATFORMS)('loses no message in $name', ({ test, extension, archs }) => {
    const top = `#include <${extension === 'hip' ? 'hip/hip_runtime.h' : 'cuda_runtime.h'}>\n#include <memory>\n#include <string_view>\n`;
    const substr = '__global__ void k(int *x) { *x = std::string_view("hello").substr(1, 2).size(); }';
    const constant =
      '__global__ void k(int *x) { constexpr auto n = std::string_view("ab").substr(1).size(); *x = n; }';
    for (const [what, code, level, expected] of [
      ['a call that is optimised away', substr, '-O3', /error: reference to __host__ function/],
      ['a call in a constant expression', constant, '-O3', /error: reference to __host__ function/],
      ['a call at -O0', substr, '-O0', /error: reference to __host__ function/],
      ['std::auto_ptr', 'std::auto_ptr<int> p;', '-O3', /warning: 'auto_ptr<int>' is deprecated/],
    ]) {
      test(`about ${what}`, async () => {
        const targets = { k: { kind: 'static', sources: [`k.${extension}`] } };
        const config = { archs: [archs[1]], flags: { hip: [level], cuda: [level] }, targets };
        const box = sandbox({ [`k.${extension}`]: top + code, 'offload.config.json': config });
        const ours = await box.tryBuild();
        const [entry] = JSON.parse(box.read('build/compile_commands.json'));
        const plain = await box.exec([...entry.arguments, '-fsyntax-only', '-Qunused-arguments']);
        expect(preambles(ours)).toBeGreaterThan(0);
        expect(plain.stderr).toMatch(expected);
        expect(ours.status).toBe(plain.status);
        expect(messagesIn(ours.diagnostics.map(({ text }) => text).join('\n'))).toEqual(messagesIn(plain.stderr));
      });
    }
  });

  test('a call of a host function is an error, even if the optimiser would remove it', async () => {
    const header =
      '#pragma once\ninline int host() { return 1; }\nconstexpr int both(int x) { return x ? x : host(); }';
    const source = (code) => `#include <stddef.h>\n${kernel('a', '2', code)}`;
    const box = tinyProject({ 'src/a.hip': source(''), '../sdk/include/stddef.h': header });
    const hip = [...TINY, '-resource-dir', box.path('../sdk')];
    box.configure(tinyConfig({ ...ONE_ARCH, flags: { hip }, app: { kind: 'static' } }));
    await box.build();
    const sound = box.digests();
    expect((await box.build(['--verify'])).ran).toContain('verify src/a.hip gfx90a');
    expect(box.digests()).toEqual(sound);

    box.write({ 'src/a.hip': source('__global__ void k(int *x) { *x = both(*x | 1); }') });
    const [ours, exact] = [await box.tryBuild(), await box.tryBuild(['--exact'])];
    expect([ours.status, ours.diagnostics[0].text]).toEqual([1, exact.diagnostics[0].text]);
    expect(box.digests()).toEqual(sound);
  });

  for (const [{ test, extension, archs, name }, sdk] of [
    [HIP, TRIED[0]],
    [CUDA, TRIED[1]],
  ]) {
    test(`with the real ${name} headers, which skip the guard, gives plain clang's objects`, async () => {
      const headers = sdk.headers
        .slice(1)
        .map((header) => `#include <${header}>\n`)
        .join('');
      const body =
        '__constant__ float scale;\n__global__ void k(float *x) { x[threadIdx.x] = sinf(scale * blockIdx.x); }\nint a() { return 2; }\nvoid go(float *x) { k<<<1, 1>>>(x); }';
      const config = { archs: [archs[1]], targets: { app: { kind: 'executable', sources: ['*.{hip,cu,cpp}'] } } };
      const box = sandbox({
        [`a.${extension}`]: `${headers}#include <vector>\n${body}`,
        'main.cpp': main('a'),
        'offload.config.json': config,
      });
      const { processes } = await box.build();
      expect(processes.filter((argv) => argv.includes('-emit-pch'))).toHaveLength(6);
      expect(await box.differencesFromClang()).toEqual([]);
    });
  }

  test('with rocPRIM, which skips the guard, needs no fallback and gives the device code of plain clang', async () => {
    const scan = 'rocprim::block_reduce<int, 64>().reduce(x[rocprim::flat_block_thread_id<64, 1, 1>()], *x);';
    const source = `#include <hip/hip_runtime.h>\n#include <${TRIED[2].headers[0]}>\n__global__ void k(int *x) { ${scan} }`;
    const box = sandbox({
      'k.hip': source,
      'offload.config.json': { ...ONE_ARCH, targets: { k: { kind: 'fatbin', sources: ['k.hip'] } } },
    });
    expect((await box.build()).ran.filter((job) => job.startsWith('parse'))).toHaveLength(1);
    expect(await box.differencesFromClang()).toEqual([]);
  });
});
