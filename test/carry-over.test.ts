// The clang plugin that keeps messages through a preamble, and what happens where there can be none.
import { readdirSync, rmSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { CUDA, HIP, sandbox, TINY, tinyConfig } from './support/index.ts';
import { commands, messagesOf } from './support/oracle.ts';
import { bareClang, LLVM, standInClang } from './support/other-clangs.ts';

const usedPreamble = (result) =>
  commands(result).some((argv) => argv.includes('-include-pch') && /^a\./.test(argv.at(-1)));
const builtPlugin = ({ jobs }) => jobs.some(({ step }) => step === 'clang plugin');

describe.each([HIP, CUDA])('in $name, a warning is given as by plain clang', ({ test, extension, archs }) => {
  /** The SDK's header and the standard one go into two layers. */
  const TOP = `#include <${extension === 'hip' ? 'hip/sdk.h' : 'cuda.h'}>\n#include <stddef.h>\n`;

  async function compare({ sdk = '', standard = '', own, code }, warning) {
    const source = `a.${extension}`;
    const box = sandbox({
      '../sdk/include/hip/sdk.h': `#pragma once\n${sdk}`,
      '../sdk/include/cuda.h': `#pragma once\n${sdk}`,
      '../sdk/include/stddef.h': `#pragma once\n${standard}`,
      'own.h': `#pragma once\n${own}`,
      [source]: `${TOP}${own ? '#include "own.h"\n' : ''}${code}`,
    });
    for (const [strictness, status] of [
      ['-Wall', 0],
      ['-Werror', 1],
    ]) {
      const flags = [...TINY, '-resource-dir', box.path('../sdk'), '-Wall', '-Wpedantic-macros', strictness];
      const app = { kind: 'static', sources: [source], ...(own && { precompile: ['own.h'] }) };
      box.configure(tinyConfig({ archs: [archs[1]], flags: { hip: flags, cuda: flags }, app }));
      const [ours, plain] = [await box.tryBuild(), await box.tryBuild(['--exact'])];
      expect([plain.status, messagesOf(plain).join()]).toEqual([status, expect.stringContaining(warning)]);
      expect([ours.status, messagesOf(ours)]).toEqual([status, messagesOf(plain)]);
      expect(usedPreamble(ours)).toBe(true);
      if (own) expect(commands(ours).some((argv) => argv.at(-1).endsWith('own.h'))).toBe(true);
    }
  }

  for (const [warning, files] of Object.entries({
    'marked as deprecated: too old': {
      sdk: '#define OLD 1\n#pragma clang deprecated(OLD, "too old")',
      code: 'int n = OLD;',
    },
    'marked as final': { standard: '#define FIXED 1\n#pragma clang final(FIXED)', code: '#undef FIXED' },
    'unsafe for use in headers': {
      sdk: '#define LOCAL 1\n#pragma clang restrict_expansion(LOCAL)',
      code: '#if __INCLUDE_LEVEL__\nint n = LOCAL;\n#else\n#include __FILE__\n#endif',
    },
    "unused variable 'idle'": {
      standard: '#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored "-Wunused-variable"',
      code: '#pragma GCC diagnostic pop\nvoid f() { int idle; }',
    },
    "field 'spare' is not used": { own: 'class Box { int spare; public: Box(); };', code: 'Box::Box() {}' },
    "doesn't match specified 'mpi' type tag": {
      own: `static const int intTag __attribute__((type_tag_for_datatype(mpi, int), unused)) = 42;
void send(void *, int tag) __attribute__((pointer_with_type_tag(mpi, 1, 2)));`,
      code: 'void f(float *x) { send(x, 42); }',
    },
    "'old' is deprecated": {
      own: `struct Aged { [[deprecated]] static const int old = 1; };
template <class T> auto pick(T, long) -> decltype(T::old + 1);
int pick(Aged, int);
inline int other() { return pick(Aged(), 1); }`,
      code: 'int f() { return pick(Aged(), 1L); }',
    },
  }))
    test(warning, () => compare(files, warning));
});

test.each([
  ['push_macro', '#define A 1\n#pragma push_macro("A")\n#undef A\n#define A 2', '#pragma pop_macro("A")\nint x = A;'],
  ['GCC visibility push', '#pragma GCC visibility push(hidden)', 'int x = 1;'],
  ['redefine_extname', '#pragma redefine_extname from to', 'extern "C" int from();\nint x() { return from(); }'],
  ['clang section', '#pragma clang section data="mine"', 'int x = 1;'],
  ['clang fp eval_method', '#pragma clang fp eval_method(double)', 'float x(float a, float b) { return a * b + a; }'],
])('a header that leaves %s open is not precompiled', async (pragma, header, code) => {
  const box = sandbox({ 'own.h': `#pragma once\n${header}\n`, 'a.hip': `#include "own.h"\n${code}\n` });
  box.configure(tinyConfig({ archs: ['gfx90a'], app: { kind: 'static', sources: ['a.hip'], precompile: ['own.h'] } }));
  expect((await box.build()).diagnostics).toEqual([]);
  expect((await box.offload(['explain'])).stdout).toContain(`a header leaves \`#pragma ${pragma}\` open`);
  expect(await box.differencesFromClang()).toEqual([]);
});

describe('with a preamble, the result is that of plain clang for', () => {
  const DEVICE = '__attribute__((device))';
  const ASSERT = '#undef assert\n#ifdef NDEBUG\n#define assert(x)\n#else\n#define assert(x) ((x) ? 0 : fail())\n#endif';

  /** Gives our build, once it has the status, messages and objects of the exact one. */
  async function likePlain({ sdk = '', standard = '', own = '', code, flags = [] }) {
    const box = sandbox({
      '../sdk/include/hip/sdk.h': `#pragma once\n${sdk}\n`,
      '../sdk/include/stddef.h': `#pragma once\n${standard}\n`,
      '../sdk/include/assert.h': `int fail();\n${ASSERT}\n`,
      'own.h': `#pragma once\n${own}\n`,
      'a.hip': `#include <hip/sdk.h>\n#include <assert.h>\n#include <stddef.h>\n#include "own.h"\n${code}\n`,
    });
    const hip = [...TINY, '-resource-dir', box.path('../sdk'), ...flags];
    const app = { kind: 'static', sources: ['a.hip'], precompile: own ? ['own.h'] : [] };
    box.configure(tinyConfig({ archs: ['gfx90a'], flags: { hip }, app }));
    const outcome = (result) => [result.status, messagesOf(result), result.status === 0 && box.digests()];
    const ours = await box.tryBuild();
    const [found, explained] = [outcome(ours), (await box.offload(['explain'])).stdout];
    expect(found).toEqual(outcome(await box.tryBuild(['--exact'])));
    return { ...ours, explained };
  }

  test.each([
    { own: '#undef assert\nint mine(bool);\n#define assert(x) mine(x)' },
    { own: '#define NDEBUG' },
    { standard: '#define NDEBUG' },
  ])('an assert after %j', async (headers) => {
    expect(usedPreamble(await likePlain({ ...headers, code: 'void f(int x) { assert(x); }' }))).toBe(true);
  });

  test('an assert that no header changes, without a plain compile', async () => {
    const result = await likePlain({ code: 'void f(int x) { assert(x); }' });
    const ofSource = commands(result).filter((argv) => argv.at(-1) === 'a.hip');
    expect(ofSource.map((argv) => argv.includes('-include-pch'))).toEqual([true, true]);
  });

  test('a device variable that only the host side of a header names', async () => {
    const own = `inline ${DEVICE} int v = 1;\n#ifndef __HIP_DEVICE_COMPILE__\ninline void *place() { return &v; }\n#endif`;
    const code = `${DEVICE} int get() { return v; }\n#ifndef __HIP_DEVICE_COMPILE__\nvoid *f() { return place(); }\n#endif`;
    const result = await likePlain({ own, code });
    expect(commands(result).some((argv) => argv.at(-1).endsWith('own.h'))).toBe(true);
  });

  test('a conflict in a section', async () => {
    const standard = '__attribute__((section("s"))) inline const int a = 1;';
    expect((await likePlain({ standard, code: '__attribute__((section("s"))) int b = 2;' })).status).toBe(1);
  });

  test('a template that is deprecated only after its use was written', async () => {
    const sdk = 'template <class T> struct Old;\ntemplate <class T> int size(T) { return sizeof(Old<T> *); }';
    const standard = 'template <class T> struct [[deprecated]] Old {};';
    expect(messagesOf(await likePlain({ sdk, standard, code: 'int f() { return size(1); }' }))).toEqual([]);
  });

  test('host and device overloads in C++20', async () => {
    const sdk = `inline int side() { return 1; }\n${DEVICE} inline int side() { return 2; }`;
    const { explained } = await likePlain({ sdk, code: `${DEVICE} int f() { return side(); }`, flags: ['-std=c++20'] });
    expect(explained).toContain('the preamble is off: -std=c++20 needs clang 21');
  });

  test('a warning of the SDK, which explain names', async () => {
    const { explained } = await likePlain({ standard: '#warning old', code: 'int x;' });
    expect(explained).toContain("the preamble is off: the SDK's headers give a warning");
  });
});

describe('the plugin', () => {
  const HEADER = '#pragma once\nint host();\nconstexpr int both(bool b) { return b ? host() : 0; }';
  const GOOD = '#include <stddef.h>\nint a() { return both(true); }';
  const BAD = '#include <stddef.h>\n__attribute__((device)) void a() { if (false) both(true); }';

  function project(clangIn = () => HIP.clang, app = {}) {
    const box = sandbox({ '../sdk/include/stddef.h': HEADER, 'a.hip': GOOD, 'own.h': '#pragma once' });
    const flags = { hip: [...TINY, '-resource-dir', box.path('../sdk')] };
    const compilers = { hip: clangIn(box) };
    box.configure(
      tinyConfig({ archs: ['gfx90a'], compilers, flags, app: { kind: 'static', sources: ['a.hip'], ...app } }),
    );
    return box;
  }

  async function expectPlain(box) {
    const result = await box.build();
    expect(usedPreamble(result)).toBe(false);
    const explained = (await box.offload(['explain'])).stdout;
    box.write({ 'a.hip': BAD });
    const refused = await box.tryBuild();
    expect([refused.status, messagesOf(refused).join()]).toEqual([1, expect.stringContaining('reference to __host__')]);
    box.write({ 'a.hip': GOOD });
    return { result, explained, refused };
  }

  test("needs clang's headers, and says which packages hold them", async () => {
    const box = project(bareClang, { precompile: ['own.h'] });
    expect((await box.offload(['doctor'])).stdout).toContain('- installing libclang-19-dev and llvm-19-dev');
    const { result, explained } = await expectPlain(box);
    expect(explained).toContain("the preamble is off: clang's development headers are missing");
    expect(JSON.stringify(result.diagnostics)).toMatch(/own\.h is not precompiled: .* libclang-19-dev/);
    await box.build();
    symlinkSync(`${LLVM}/include`, box.path('../llvm/include'));
    expect(usedPreamble(await box.build())).toBe(true);
  });

  test("is not built again for a clang that it doesn't fit", async () => {
    const box = project(bareClang);
    for (const name of ['clang/AST/Attr.h', 'clang/Sema/Sema.h', 'llvm/Config/llvm-config.h'])
      box.write({ [`../llvm/include/${name}`]: '#error all is new' });
    const { result, explained, refused } = await expectPlain(box);
    expect(explained).toContain('the preamble is off: our plugin does not work with this clang: all is new');
    expect([builtPlugin(result), builtPlugin(refused)]).toEqual([true, false]);
  });

  test('is not built for each command if its link fails', async () => {
    const box = project((box) => standInClang(box, '*carry-over.cpp*) echo "ld: cannot link" >&2; exit 1;;'));
    const { result, refused } = await expectPlain(box);
    expect([builtPlugin(result), builtPlugin(refused)]).toEqual([true, false]);
  });

  test('is not trusted if it loads and does nothing', async () => {
    const empty = `*carry-over.cpp*) exec gcc -shared -x c /dev/null -o "\${@: -1}";;`;
    const box = project((box) => standInClang(box, empty));
    const { refused } = await expectPlain(box);
    expect(builtPlugin(refused)).toBe(false);
  });

  test('is built once, also under --verify and without a cache', async () => {
    const box = project(standInClang);
    const built = [];
    for (const args of [[], ['--verify'], ['--no-cache'], ['--no-cache']]) {
      box.write({ 'a.hip': `${GOOD}\nint n${built.length};` });
      const result = await box.build(args);
      expect(usedPreamble(result)).toBe(true);
      built.push(builtPlugin(result));
    }
    expect(built).toEqual([true, false, true, false]);
    await box.offload(['clean']);
    expect(readdirSync(box.root, { recursive: true }).filter((name) => name.includes('carry-over'))).toEqual([]);
  });

  test("is not built by each launcher if the cache can't be written", async () => {
    const box = project();
    const argv = ['--preamble', HIP.clang, ...TINY, '-resource-dir', '../sdk', '--offload-arch=gfx90a', '-c', 'a.hip'];
    const loads = async (env) => {
      const { status, processes } = await box.offload(['cc', ...argv], { env });
      return [status, processes.some((words) => words.includes('-load'))];
    };
    expect(await loads({})).toEqual([0, true]);
    expect(await loads({ OFFLOAD_CACHE_DIR: box.path('a.hip/cache') })).toEqual([0, false]);
  });

  test('is no part of a result, which holds without it', async () => {
    const box = project((box) => standInClang(box, `*carry-over.cpp*) date; cat ${box.path('../read')};;`));
    box.write({ '../read': '1' });
    expect(builtPlugin(await box.build())).toBe(true);
    box.write({ '../read': '2', build: null });
    rmSync(`${box.cache}/offload-v1/aids`, { recursive: true });
    expect((await box.build()).ran).toEqual([]);
  });
});
