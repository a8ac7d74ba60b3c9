import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY, tinyConfig, tinyProject } from './support/index.ts';
import { gitRepository, install, packedTarball } from './support/installed.ts';

const config = (text) => `import { defineConfig } from 'offload-build';\nexport default defineConfig(${text});`;

function userProject() {
  return tinyProject({
    'package.json': { name: 'user', type: 'module', scripts: { build: 'offload build' } },
    'offload.config.json': null,
    'offload.config.ts': config(JSON.stringify(tinyConfig())),
  });
}

test('installed from a tarball, it builds from an npm script, and its types check a config', async () => {
  const box = userProject();
  await install(box, await packedTarball(box));
  expect(await box.output(['npm', 'run', 'build'])).toContain('built app (gfx906 gfx90a)');
  expect(await box.output('build/release/app')).toBe('2');

  const tsc = [
    join(REPOSITORY, 'node_modules/.bin/tsc'),
    '--noEmit',
    '--strict',
    '--module',
    'nodenext',
    'offload.config.ts',
  ];
  await box.output(tsc);
  box.write({ 'offload.config.ts': config("{ targets: { app: { kind: 'program' } } }") });
  expect((await box.exec(tsc)).stdout).toContain('"program"');
  const types = readdirSync(box.path('node_modules/offload-build/dist/types'), { recursive: true }).filter((name) =>
    name.endsWith('.d.ts'),
  );
  expect(
    types.filter((name) => box.read(`node_modules/offload-build/dist/types/${name}`).includes('@offload/')),
  ).toEqual([]);
});

test('installed from a git URL, it builds from an npm script', async () => {
  const box = userProject();
  await install(box, `git+file://${gitRepository(box)}`);
  expect(await box.output(['npm', 'run', 'build'])).toContain('built app');
});

test('a copy that was never bundled says what is missing', async () => {
  const box = userProject();
  const { status, stderr } = await box.exec(['node', join(gitRepository(box), 'bin/offload.js'), 'build']);
  expect([status, stderr]).toEqual([2, expect.stringContaining('was never bundled')]);
});
