import { expect, test } from 'vitest';
import { sandbox } from './support/index.ts';
import { printing } from './support/plain-c.ts';

async function init(box, ...args) {
  const { status, stdout, stderr } = await box.offload(['init', ...args]);
  expect(status, stderr).toBe(0);
  return stdout;
}

const backEnd = (folder, value, top = '') => ({
  [`src/${folder}/solve.cpp`]: `${top}\n#include "limit.h"\nint solve() { return ${value} + LIMIT; }`,
  [`src/${folder}/limit.h`]: `#define LIMIT ${value}`,
});

test('of several back ends it takes one, and says what it left out', async () => {
  const box = sandbox({
    'driver/main.cpp':
      '#ifdef USE_KOKKOS\n#include <Kokkos_Core.hpp>\n#endif\n#include "limit.h"\nint solve();\nint main() { return solve() + LIMIT; }',
    ...backEnd('kokkos', 1, '#include <Kokkos_Core.hpp>'),
    ...backEnd('serial', 2),
    ...backEnd('sycl', 3, '#include <CL/sycl.hpp>'),
    ...backEnd('threads', 4),
  });
  expect(await init(box)).toMatch(
    /src\/kokkos.*Kokkos\n.*src\/sycl.*SYCL\n.*src\/threads.*same functions as src\/serial/,
  );
  expect((await box.offload(['run'])).status).toBe(6);
});

test('--arch picks between the back ends of two platforms', async () => {
  const box = sandbox({
    'main.cpp': 'int main() {}',
    ...backEnd('cuda', 1, '__global__ void k() { cudaStream_t s; }'),
    ...backEnd('hip', 2, '#include <hip/hip_runtime.h>'),
  });
  for (const [arch, taken, left] of [
    ['sm_80', 'cuda', 'hip'],
    ['gfx90a', 'hip', 'cuda'],
  ]) {
    expect(await init(box, '--arch', arch)).toContain(`left out src/${left}/*.cpp`);
    expect(box.read('offload.config.ts')).toContain(`{ files: ['src/${taken}/*.cpp'], language: '${taken}' }`);
    box.write({ 'offload.config.ts': null });
  }
});

test('programs that each have their own copy of a function are built apart, with the libraries that they include', async () => {
  const box = sandbox({
    'one/main.c': printing('value()', 'int value(void);'),
    'one/value.c': '#include <zlib.h>\nint value(void) { return adler32(0, 0, 0); }',
    'two/main.c': printing('value()', 'int value(void);'),
    'two/value.c': '#include <math.h>\nvolatile double x = 8;\nint value(void) { return cbrt(x); }',
  });
  await init(box);
  await box.build();
  expect([await box.output('build/release/one'), await box.output('build/release/two')]).toEqual(['1', '2']);
});

test.each(['Unix Makefiles', 'Ninja'])(
  "it drafts CMake's targets, flags and links from a folder for %s",
  async (generator) => {
    const box = sandbox(
      {
        'CMakeLists.txt': String.raw`cmake_minimum_required(VERSION 3.20)
set(CMAKE_C_COMPILER_FORCED ON)
project(p C)
add_subdirectory(lib)
add_executable(tool main.c)
target_link_libraries(tool top)
target_compile_definitions(tool PRIVATE "TEXT=\"it's a \\\\ $\"")`,
        'lib/CMakeLists.txt': `add_library(below STATIC below.c)
target_link_libraries(below z)
add_library(top STATIC top.c other.c)
target_link_libraries(top below)
target_include_directories(top PUBLIC "my include")
set_source_files_properties(top.c PROPERTIES COMPILE_DEFINITIONS ONLY=10)`,
        'main.c': printing('top(), TEXT', '#include <top.h>', '%d %s'),
        'unused.c': '#error',
        'lib/my include/top.h': 'int top(void);',
        'lib/top.c': 'int below(void);\nint top(void) { return below() + ONLY; }',
        'lib/other.c': '#ifdef ONLY\n#error\n#endif',
        'lib/below.c': '#include <zlib.h>\nint below(void) { return adler32(0, 0, 0); }',
      },
      { folder: 'my project' },
    );
    await box.output(['cmake', '-G', generator, '-B', 'old', '-DCMAKE_EXPORT_COMPILE_COMMANDS=1']);
    expect(await init(box)).toContain('left out unused.c: not in old/compile_commands.json');
    box.write({ old: null });
    await box.build();
    expect(await box.output('build/release/tool')).toBe("11 it's a \\ $");
  },
);

test("it turns a recorded nvcc command into the config's keys", async () => {
  const command =
    'ccache nvcc -O3 -gencode arch=compute_86,code=[sm_86,compute_86] -dc -Xcompiler -Wall -I inc -MD -MF a.d -x cu a.cpp -o a.o';
  const box = sandbox({
    'a.cpp': '#include <cublas_v2.h>\nint main() {}',
    'compile_commands.json': [{ directory: '.', file: 'a.cpp', command }],
  });
  await init(box);
  const config = new Function(`return ${/defineConfig(\(.*)/s.exec(box.read('offload.config.ts'))[1]}`)();
  expect(config).toEqual({
    archs: ['sm_86', 'compute_86'],
    compilers: { cuda: 'nvcc' },
    targets: {
      project: {
        kind: 'executable',
        sources: [{ files: ['*.cpp'], language: 'cuda' }],
        rdc: true,
        includes: ['inc'],
        flags: { compile: ['-Xcompiler', '-Wall'] },
        libraries: ['cuda:cublas'],
      },
    },
  });
});

test('a broken compile database stops it before anything is written', async () => {
  const box = sandbox({ 'a.c': '', 'compile_commands.json': [{ directory: '.', file: 'a.c' }] });
  const before = box.digests('.');
  expect(await box.offload(['init'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('entry 1 has neither'),
  });
  expect(box.digests('.')).toEqual(before);
});

test.each([
  [undefined, '/build/\n'],
  ['*.o\r\nbuild.log', '*.o\r\nbuild.log\r\n/build/\r\n'],
  ['*.o\nbuild/\n', '*.o\nbuild/\n'],
])('.gitignore goes from %j to %j', async (before, after) => {
  const box = sandbox({ 'a.c': '', ...(before && { '.gitignore': before }) });
  await init(box);
  expect(box.read('.gitignore')).toBe(after);
});
