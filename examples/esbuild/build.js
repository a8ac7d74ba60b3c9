import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import offload from 'offload-build/esbuild';

const { values } = parseArgs({
  options: { arch: { type: 'string', default: 'sm_80,sm_90,compute_90' }, exact: { type: 'boolean' } },
});

await build({
  entryPoints: ['src/main.js'],
  bundle: true,
  platform: 'node',
  format: 'esm',
  outdir: 'dist',
  plugins: [offload({ archs: [values.arch], exact: values.exact })],
});
