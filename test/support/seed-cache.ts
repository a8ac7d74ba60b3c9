import { HAS_CUDA, Sandbox } from './sandbox.ts';
import { tinyConfig } from './sources.ts';

/** Hashes and probes the toolchains once. Each test starts from a copy of that cache, which holds none of its jobs. */
export default async function seedCache(project) {
  const box = new Sandbox({ 'seed.hip': '', 'seed.cu': '' });
  const targets = { hip: { kind: 'static', sources: ['seed.hip'] } };
  if (HAS_CUDA) targets.cuda = { kind: 'static', sources: ['seed.cu'] };
  const archs = ['gfx906', 'gfx90a', 'sm_80', 'sm_90'];
  for (const config of [tinyConfig({ archs, targets }), { archs, targets }]) {
    box.configure(config);
    await box.build(['--dry-run']);
  }
  project.provide('seed', box.cache);
  return () => box.remove();
}
