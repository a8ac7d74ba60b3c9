import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY, sandbox } from './support/index.ts';

/** A config's text, for a target that writes the value of this expression. */
const writing = (value) =>
  `{ targets: { o: { kind: 'command', run: ['sh', '-c', 'echo "$0" > build/o', JSON.stringify(${value})], outputs: ['build/o'] } } }`;

test('two builds at once each give their `env` to the config, and leave the real one alone', async () => {
  const project = (name) => ({
    [`${name}/old.cjs`]: "module.exports = [process.env.V, require('process').env.V];",
    [`${name}/offload.config.ts`]: `
      import named, { env } from 'node:process';
      import old from './old.cjs';
      await globalThis.bothStarted();
      process.env.WRITTEN = '1';
      export default async () => (${writing('[process.env.V, env.V, named.env.V, globalThis.process.env.V, ...old, process.env.REAL, process.cwd() === named.cwd()]')});`,
  });
  const box = sandbox({
    ...project('a'),
    ...project('b'),
    'main.mjs': `import { build } from '${join(REPOSITORY, 'dist/index.js')}';
      const waiting = [];
      globalThis.bothStarted = () => new Promise((go) => waiting.push(go) === 2 && waiting.forEach((go) => go()));
      const { REAL, ...rest } = process.env;
      await Promise.all(['a', 'b'].map((V) => build({ cwd: V, env: Object.freeze({ ...rest, V }) })));
      console.log(process.env.V, process.env.WRITTEN);`,
  });
  expect(await box.output([process.execPath, 'main.mjs'], { env: { REAL: '1' } })).toBe('undefined undefined');
  for (const name of ['a', 'b'])
    expect(JSON.parse(box.read(`${name}/build/o`))).toEqual([...Array(6).fill(name), null, true]);
});

test('a config keeps what a module has, whatever its text looks like', async () => {
  const text = '\nimport x from "y";\nexport {\n  z as default\n};\n';
  const box = sandbox({
    'node_modules/live/package.json': { type: 'module', main: 'index.js' },
    'node_modules/live/index.js': "export let count = 0; export default () => count++; process.env.SET = 'set';",
    'node_modules/late/index.js': 'module.exports = 5;',
    'again.mjs': "export * from 'node:path';",
    'offload.config.mjs': `/*! a licence */
      import bump, { count } from 'live';
      import * as again from './again.mjs';
      import 'node:os';
      export * from 'node:url';
      export { sep } from 'node:path';
      export const text = \`${text}\`;
      bump();
      const late = await import('late');
      export default ${writing("[count, late.default, again.sep, process.env.SET, again.basename(import.meta.filename), import.meta.resolve('fs'), text.length]")};`,
  });
  await box.build();
  expect(JSON.parse(box.read('build/o'))).toEqual([1, 5, '/', 'set', 'offload.config.mjs', 'node:fs', text.length]);
});
