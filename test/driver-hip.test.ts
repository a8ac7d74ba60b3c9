import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { kernel, PRELUDE, sandbox, TINY } from './support/index.ts';
import { frontEnd, launched, sameAsClang } from './support/oracle.ts';

const archs = (...names) => names.map((name) => `--offload-arch=${name}`);
const TWO = archs('gfx906', 'gfx90a');
const HIP = ['clang++-19', ...TINY, '-cuid=fixed'];

describe('HIP macros', () => {
  /** Compiles a source that says, for each arch and for the host, what some macros are. */
  async function seen(macros, ...flags) {
    const source = `#define TEXT(x) #x\n#define SAY(x) TEXT(x)\n#ifndef __HIP_DEVICE_COMPILE__\n#define __amdgcn_processor__ "host"\n#endif\n#pragma message(__amdgcn_processor__ "=" SAY(${macros}))\n`;
    const result = await sameAsClang(sandbox({ 'm.hip': source }), [...HIP, ...flags, '-c', 'm.hip']);
    const said = [...result.stderr.matchAll(/warning: (\w+)=(.*) \[/g)].map(([, arch, value]) => [arch, value]);
    expect(result.steps.filter((step) => step.startsWith('compile'))).toHaveLength(said.length);
    return { ...Object.fromEntries(said), stderr: result.stderr };
  }

  test.each([
    [[], '64', '32'],
    [['-mwavefrontsize64'], '64', '64'],
    [['-mwavefrontsize64', '-mno-wavefrontsize64'], '64', '32'],
    [['-mno-wavefrontsize64', '-mwavefrontsize64'], '64', '64'],
  ])('with %j each arch sees its own wavefront size', async (flags, gfx906, gfx1010) => {
    expect(await seen('__AMDGCN_WAVEFRONT_SIZE__', ...archs('gfx906', 'gfx1010'), ...flags)).toMatchObject({
      gfx906,
      gfx1010,
    });
  });

  test('each arch sees its own CU mode, and the warning for an ignored flag prints once', async () => {
    const both = archs('gfx906', 'gfx1030');
    expect(await seen('__AMDGCN_CUMODE__', ...both, '-mcumode')).toMatchObject({ gfx906: '1', gfx1030: '1' });
    const off = await seen('__AMDGCN_CUMODE__', ...both, '-mno-cumode');
    expect(off).toMatchObject({ gfx906: '1', gfx1030: '0' });
    expect(off.stderr.match(/ignoring '-mno-cumode' option/g)).toHaveLength(1);
  });

  test('the no-image macros are set on gfx94x alone', async () => {
    const unset = '__HIP_NO_IMAGE_SUPPORT__ __HIP_NO_IMAGE_SUPPORT';
    const macros = await seen(unset, ...archs('gfx90a', 'gfx1100', 'gfx942'));
    expect(macros).toMatchObject({ gfx90a: unset, gfx1100: unset, gfx942: '1 1' });
  });

  test.each([
    ['-fgpu-default-stream=per-thread', '__HIP_API_PER_THREAD_DEFAULT_STREAM__'],
    ['-fgpu-approx-transcendentals', '__CLANG_GPU_APPROX_TRANSCENDENTALS__'],
  ])('%s reaches host and device', async (flag, macro) => {
    expect(await seen(macro, ...archs('gfx906'), flag)).toMatchObject({ gfx906: '1', host: '1' });
  });
});

describe('HIP device libraries', () => {
  const LIBS = dirname(
    execFileSync('sh', ['-c', 'dpkg -L rocm-device-libs | grep /ocml.bc'], { encoding: 'utf8' }).trim(),
  );
  const BASE = ['clang++-19', '-nogpuinc', '-cuid=fixed', '-O2', '-c', 'k.hip'];
  const WITH_LIBS = [...BASE, `--hip-device-lib-path=${LIBS}`];
  const project = () => sandbox({ 'gpu.h': PRELUDE, 'k.hip': kernel('k') });
  const linked = (result, arch) =>
    frontEnd(result, arch).filter((_, index, args) => args[index - 1] === '-mlink-builtin-bitcode');
  const names = (result, arch) => linked(result, arch).map((path) => basename(path, '.bc'));

  test('each arch links its own ISA, wavefront and denormal libraries', async () => {
    const result = await sameAsClang(project(), [...WITH_LIBS, ...archs('gfx803', 'gfx900')]);
    expect(names(result, 'gfx803')).toEqual(
      expect.arrayContaining(['oclc_isa_version_803', 'oclc_wavefrontsize64_on']),
    );
    expect(names(result, 'gfx900')).toEqual(expect.arrayContaining(['oclc_isa_version_900', 'oclc_daz_opt_off']));
    expect(names(result, 'gfx900')).not.toContain('oclc_isa_version_803');
  });

  test('a maths flag links its variant, and changes the key', async () => {
    const box = project();
    await launched(box, [...WITH_LIBS, ...archs('gfx900')]);
    for (const [flag, library] of [
      ['-fgpu-flush-denormals-to-zero', 'oclc_daz_opt_on'],
      ['-ffast-math', 'oclc_unsafe_math_on'],
      ['-ffinite-math-only', 'oclc_finite_only_on'],
      ['-funsafe-math-optimizations', 'oclc_unsafe_math_on'],
      ['-fno-hip-fp32-correctly-rounded-divide-sqrt', 'oclc_correctly_rounded_sqrt_off'],
    ]) {
      box.write({ 'k.o': null });
      expect(names(await sameAsClang(box, [...WITH_LIBS, ...archs('gfx900'), flag]), 'gfx900'), flag).toContain(
        library,
      );
    }
  });

  test("a code object version gets its ABI library, or clang's own handling of its absence", async () => {
    const version = (number) => [...archs('gfx900'), `-mcode-object-version=${number}`];
    expect(names(await sameAsClang(project(), [...WITH_LIBS, ...version(4)]), 'gfx900')).toContain(
      'oclc_abi_version_400',
    );
    expect(names(await sameAsClang(project(), [...WITH_LIBS, ...version(5)]), 'gfx900')).toContain(
      'oclc_abi_version_500',
    );
    expect((await sameAsClang(project(), [...WITH_LIBS, ...version(6)], { passesThrough: true })).stderr).toContain(
      'ABI version 6',
    );

    const box = project();
    cpSync(LIBS, box.path('old'), { recursive: true, filter: (path) => !path.includes('abi_version') });
    const old = [...BASE, '--hip-device-lib-path=old'];
    expect((await sameAsClang(box, [...old, ...version(5)], { passesThrough: true })).stderr).toContain(
      'ABI version 5',
    );
    expect(names(await sameAsClang(box, [...old, ...version(4)]), 'gfx900').join()).not.toContain('abi_version');
  });

  test("clang's order of precedence holds, in the launcher and in a project", async () => {
    const box = project();
    const places = { rocm: 'rocm/amdgcn/bitcode', resource: 'resource/lib/amdgcn/bitcode', env: 'env', flag: 'flag' };
    for (const place of Object.values(places)) cpSync(LIBS, box.path(place), { recursive: true });
    const rocm = `--rocm-path=${box.path('rocm')}`;
    const env = { HIP_DEVICE_LIB_PATH: box.path('env') };
    for (const [flags, withEnv, winner] of [
      [[rocm], {}, 'rocm'],
      [[rocm, '-resource-dir', box.path('resource')], {}, 'resource'],
      [[rocm], env, 'env'],
      [[], env, 'env'],
      [[rocm, `--hip-device-lib-path=${box.path('flag')}`], env, 'flag'],
    ]) {
      const expected = [box.path(places[winner])];
      const folders = (result) => [...new Set(linked(result, 'gfx900').map(dirname))];
      box.write({ 'k.hip': kernel('k', `${flags.length + winner.length}`), 'k.o': '' });
      expect(folders(await sameAsClang(box, [...BASE, ...archs('gfx900'), ...flags], { env: withEnv }))).toEqual(
        expected,
      );

      const target = { kind: 'static', sources: ['k.hip'], flags: { hip: ['-nogpuinc', ...flags] } };
      box.configure({ archs: ['gfx900'], compilers: { hip: 'clang++-19' }, targets: { k: target } });
      const { events } = await box.build([], { env: withEnv });
      expect(folders({ jobs: events.filter((event) => event.type === 'job-start') })).toEqual(expected);
    }
  });

  test('--gpu-instrument-lib is linked, and editing it rebuilds', async () => {
    const box = project();
    const command = [...WITH_LIBS, ...archs('gfx900'), '--gpu-instrument-lib=instrument.bc'];
    for (const library of ['oclc_daz_opt_on.bc', 'oclc_finite_only_on.bc']) {
      cpSync(`${LIBS}/${library}`, box.path('instrument.bc'));
      box.write({ 'k.o': '' });
      expect(linked(await sameAsClang(box, command), 'gfx900')).toContain('instrument.bc');
    }
    expect(readdirSync(box.root).sort()).toEqual(['gpu.h', 'instrument.bc', 'k.hip', 'k.o']);
  });
});

describe("the driver's other modes", () => {
  const project = () => sandbox({ 'gpu.h': PRELUDE, 'k.hip': kernel('k') });

  test.each([
    [['-S'], 'compile gfx906'],
    [['-S', '--offload-device-only'], 'compile gfx90a'],
    [['-c', '-emit-llvm'], 'compile gfx90a'],
    [['-c', '-emit-llvm', '--offload-device-only', '--gpu-bundle-output'], 'bundle'],
    [['-c', '--offload-host-only'], 'compile'],
    [['-c', '--offload-device-only'], 'bundle'],
    [['-c', '--offload-compress'], 'embed'],
    [['-c', '-g', '-gsplit-dwarf'], 'embed'],
    [['-c', '-O2', '-Xarch_gfx90a', '-DA', '-Xarch_host', '-DB', '-Xarch_device', '-DC'], 'parse gfx90a'],
    [['-c', '-target', 'aarch64-linux-gnu'], 'embed'],
    [['-c', '-target', 'powerpc64-linux-gnu', '-g'], 'embed'],
    [['-c', '-m32'], 'embed'],
    [['-c', '-fno-asynchronous-unwind-tables', '-fno-exceptions', '-ffunction-sections', '-fdata-sections'], 'embed'],
    [['-c', '-flto=thin'], 'compile'],
    [['-c', '-fgpu-rdc'], 'bundle'],
  ])('%j', async (flags, step) => {
    expect((await sameAsClang(project(), [...HIP, ...TWO, ...flags, 'k.hip'])).steps).toContain(step);
  });

  test('target IDs are archs of their own', async () => {
    const { steps } = await sameAsClang(project(), [...HIP, ...archs('gfx90a:xnack+', 'gfx90a:xnack-'), '-c', 'k.hip']);
    expect(steps).toEqual(expect.arrayContaining(['compile gfx90a:xnack+', 'device link gfx90a:xnack-']));
  });

  test.each([['-O0'], ['-O2']])('the new driver links each arch on its own, at %s', async (level) => {
    const { steps } = await sameAsClang(project(), [
      'clang++-22',
      ...TINY,
      '-cuid=fixed',
      '--offload-new-driver',
      level,
      ...TWO,
      '-c',
      'k.hip',
    ]);
    expect(steps).toEqual(expect.arrayContaining(['device link gfx906', 'device link gfx90a', 'embed']));
  });

  test.each([
    ['clang++-19', '--no-offload-new-driver', true],
    ['clang++-22', '--no-offload-new-driver', true],
    ['clang++-22', '--offload-new-driver', true],
    ['clang++-19', '--offload-new-driver', false],
  ])('a device link with %s %s gives the same program', async (clang, driver, split) => {
    const box = sandbox({
      'gpu.h': PRELUDE,
      'a.hip': `${kernel('a', '2', '__device__ float f(float);\n__global__ void g(float *x) { *x = f(*x); }')}int main() {}`,
      'f.hip': '#include "gpu.h"\n__device__ float f(float x) { return x + 1; }',
    });
    const rdc = [clang, driver, ...TINY, '-O2', '-fgpu-rdc', ...TWO];
    for (const name of ['a', 'f']) await sameAsClang(box, [...rdc, `-cuid=${name}`, '-c', `${name}.hip`]);
    await box.output(['llvm-ar-19', 'qc', 'libf.a', 'f.o']);
    const { steps } = await sameAsClang(box, [...rdc, '--hip-link', 'a.o', 'libf.a', '-lamdhip64', '-o', 'app']);
    expect(steps.filter((step) => step.startsWith('device link'))).toEqual(
      split ? ['device link gfx906', 'device link gfx90a'] : [],
    );
    expect(box.archsIn('app')).toEqual(['gfx906', 'gfx90a']);
  });
});
