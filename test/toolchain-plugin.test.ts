import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY, sandbox } from './support/index.ts';
import { install, packedTarball } from './support/installed.ts';
import { launched } from './support/oracle.ts';

/** `shout ARCH SOURCE OUTPUT` is a compiler for a made-up device. Its driver runs it once for each arch. */
const SHOUT = '#!/bin/sh\n{ echo "SHOUT $1"; tr a-z A-Z < "$2"; } > "$3"\n';
const PLUGIN = `import { type Driver, findProgram, type Plan, type Platform, type Plugin, Problem } from 'offload-build/plugin';

function planFor(tool: string, [archs = '', source = '', output = '']: readonly string[]): Plan {
  const jobs = archs.split(',').map((arch) => (
    { step: 'compile', arch, tool, args: [arch, source, { temp: arch }], inputs: [source], outputs: [arch] }
  ));
  const parts = jobs.map(({ arch }) => ({ temp: arch }));
  const join = { step: 'bundle', tool: '/usr/bin/sort', args: ['-m', '-o', { temp: 'all' }, ...parts], outputs: ['all'] };
  return { jobs: [...jobs, join], deliver: { all: output } };
}

const driver: Driver = {
  name: 'shout',
  plan: async ({ compiler: [tool], args }) => (tool.endsWith('/shout') ? planFor(tool, args) : undefined),
  open: async ({ program, args }) =>
    program.endsWith('/shout') ? { outputs: [args[2] ?? ''], plan: async () => planFor(program, args) } : undefined,
};

const platform: Platform = {
  name: 'shout',
  languages: { shout: ['.txt'] },
  archs: { parse: (text) => (/^x\\d$/.test(text) ? text : undefined), suggest: () => [], example: 'x1', usual: ['x1', 'x9'] },
  compilers: async () => ['tools/shout'],
  async find({ named, archs, env, invoke }, reader) {
    const tool = findProgram(named?.command ?? 'tools/shout', env.PATH, reader);
    if (!tool) throw new Problem('shout is not installed', { where: named?.where, fix: 'Install it.' });
    const unknown = archs.find(({ name }) => name === 'x9');
    if (unknown) throw new Problem('shout has no x9', { where: unknown.where });
    const names = archs.map(({ name }) => name);
    return {
      sdk: 'the shout kit',
      archs: names,
      hostFlags: [],
      libraries: [],
      compile: ({ source, output }) => invoke({ compiler: [tool], args: [names.join(), source, output], output }),
      // The built-in driver opens this one.
      link: ({ output }) => invoke({ compiler: ['/usr/bin/clang-19'], args: ['main.c', '-o', output], output }),
      tool: async (name) => name,
    };
  },
  async inspect(file) {
    const archs = [...new TextDecoder().decode(file).matchAll(/^SHOUT (x\\d)/gm)];
    return { images: archs.map(([, arch = '']) => ({ arch, format: 'shouting', bytes: file })), kernels: [] };
  },
};

export const shout: Plugin = {
  name: 'shout',
  toolchains: [platform],
  drivers: [driver],
  kinds: {
    loud: {
      async plan(target) {
        const [text, program] = [target.outputPath('loud.txt'), target.outputPath('program')];
        const objects = await target.compile({ output: text });
        return { commands: [...objects, await target.link(objects, program, { deviceOnly: true })], outputs: [text, program] };
      },
    },
  },
};
`;

const config = (more = '') => `import { shout } from './shout.ts';
export default { plugins: [shout], archs: ['x1', 'x2'], targets: { t: { kind: 'loud', sources: ['a.txt'] } }, ${more} };`;

test("on the installed package, a user's toolchain builds, launches, is inspected and examined", async () => {
  const box = sandbox({
    'package.json': { name: 'user', type: 'module' },
    'tools/shout': SHOUT,
    'a.txt': 'zebra\n',
    'main.c': 'int main() { return 0; }',
    'shout.ts': PLUGIN,
    'offload.config.ts': config(),
  });
  await install(box, await packedTarball(box));
  const tsc = join(REPOSITORY, 'node_modules/.bin/tsc');
  await box.output([tsc, '--noEmit', '--strict', '--module', 'nodenext', 'shout.ts']);
  const offload = (...args) => box.exec(['node_modules/.bin/offload', ...args]);

  expect((await offload('build')).stdout).toMatch(/built t \(x1 x2\) .*: 5 jobs run/);
  expect(box.read('build/release/loud.txt')).toBe('SHOUT x1\nSHOUT x2\nZEBRA\nZEBRA\n');
  await box.output('build/release/program');
  expect((await offload('build', '--arch=x1,x2,x3')).stdout).toMatch(/: 2 jobs run, 2 from the cache/);
  expect((await offload('inspect', 'build/release/loud.txt')).stdout).toMatch(/x1 +shouting.*x3 +shouting/s);
  expect((await offload('doctor')).stdout).toContain('SHOUT: the shout kit\n  ✓ tools/shout builds x1\n');

  const env = { OFFLOAD_CONFIG: 'offload.config.ts' };
  const { steps } = await launched(box, ['tools/shout', 'x1,x4', 'a.txt', 'out.txt'], { env });
  expect([steps, box.read('out.txt')]).toEqual([['bundle', 'compile x4'], 'SHOUT x1\nSHOUT x4\nZEBRA\nZEBRA\n']);

  box.write({ 'offload.config.ts': config("compilers: { shout: 'whisper' }") });
  expect(await offload('build')).toMatchObject({
    status: 2,
    stderr: 'error: shout is not installed\n  offload.config.ts: compilers.shout\n  Install it.\n',
  });

  // A plugin that is a package of its own has another copy of the class.
  box.write({
    'node_modules/broken/package.json': { type: 'module', exports: './index.js' },
    'node_modules/broken/index.js': `import { Problem } from 'offload-build/plugin';
      export default { name: 'b', kinds: { b: { sourcesOptional: true, plan() { throw new Problem('no', { fix: 'Yes.' }); } } } };`,
    'offload.config.ts': "import b from 'broken'; export default { plugins: [b], targets: { t: { kind: 'b' } } };",
  });
  expect(await offload('build')).toMatchObject({ status: 2, stderr: 'error: no\n  Yes.\n' });
});

const toolchain = (compile) => `({ invoke }) => ({ archs: ['x1'], hostFlags: [], libraries: [], compile: ${compile} })`;
const invoking = toolchain("({ output }) => invoke({ compiler: ['/bin/true'], args: [], output })");

test.each([
  ["() => { throw new Error('no compiler'); }", '', 'the toolchain "f" failed: no compiler'],
  ['async () => {}', '', 'the toolchain "f" failed: it did not return { archs,'],
  [toolchain("() => { throw 'odd'; }"), '', 'the toolchain "f" failed: odd'],
  [toolchain('() => ({})'), '', 'the toolchain "f" failed: it did not return { argv,'],
  [
    toolchain('() => ({ argv: [], plan: () => ({ jobs: [{}] }) })'),
    '',
    'the toolchain "f" failed: it did not return { jobs }',
  ],
  [invoking, "{ name: 'd', plan() { throw new Error('lost'); } }", 'the driver "d" failed: lost'],
  [invoking, "{ name: 'd', recipe() { throw new Error('lost'); } }", 'the toolchain "f" failed: lost'],
  [invoking, "{ name: 'd', plan: 1 }", 'expected a function, but got 1'],
])('a faulty toolchain plugin is an error that names it: %s %s', async (find, driver, message) => {
  const box = sandbox({
    'a.f': '',
    'offload.config.mjs': `const archs = { parse: (text) => text, suggest: () => [], example: 'x1', usual: [] };
      const kinds = { objects: { plan: async (target) => ({ commands: await target.compile(), outputs: [] }) } };
      const toolchains = [{ name: 'f', languages: { f: ['.f'] }, archs, find: ${find} }];
      export default {
        plugins: [{ name: 'f', kinds, toolchains, drivers: [${driver}] }],
        archs: ['x1'],
        targets: { a: { kind: 'objects', sources: ['a.f'] } },
      };`,
  });
  const { status, stderr } = await box.offload(['build']);
  expect([status, stderr]).toEqual([2, expect.stringContaining(`error: ${message}`)]);
  expect(stderr).not.toContain('    at ');
});
