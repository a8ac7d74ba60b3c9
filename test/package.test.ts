import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY } from './support/index.ts';

const PLUGIN = ['core', 'project', 'clang'];
const MAY_IMPORT = {
  core: [],
  project: ['core'],
  clang: ['core'],
  'plugin-host': PLUGIN,
  'plugin-hip': PLUGIN,
  'plugin-cuda': PLUGIN,
  'plugin-addon': PLUGIN,
  'plugin-remote': PLUGIN,
  esbuild: ['api'],
  api: [...PLUGIN, 'plugin-remote', 'plugin-addon', 'plugin-host', 'plugin-hip', 'plugin-cuda'],
  cli: ['api'],
};

function sourcesOf(name) {
  const folder = join(REPOSITORY, 'packages', name, 'src');
  const files = readdirSync(folder, { recursive: true }).filter((file) => /(?<!\.test)\.ts$/.test(file));
  return files.map((file) => ({ file, text: readFileSync(join(folder, file), 'utf8') }));
}

test.each(readdirSync(join(REPOSITORY, 'packages')))('the imports of %s go one way, and are declared', (name) => {
  const { dependencies } = JSON.parse(readFileSync(join(REPOSITORY, 'packages', name, 'package.json'), 'utf8'));
  for (const { file, text } of sourcesOf(name)) {
    for (const [, imported] of text.matchAll(/(?:from |import\()'@offload\/([\w-]+)/g)) {
      expect(MAY_IMPORT[name], file).toContain(imported);
      expect(dependencies, file).toHaveProperty([`@offload/${imported}`]);
    }
    expect(text, file).not.toMatch(/from '(?:\.\.\/)+[\w-]+\/src\//);
  }
});

test('core has no GPU word in it', () => {
  for (const { file, text } of sourcesOf('core'))
    expect(text, file).not.toMatch(/\b(?:gpu|hip|cuda|rocm|gfx\w+|ptx|fatbin)\b/i);
});
