import { existsSync, readdirSync, rmSync } from 'node:fs';
import { HAS_CUDA, Sandbox } from './sandbox.ts';
import { tinyConfig } from './sources.ts';

/**
 * Hashes and probes the toolchains, and builds clang's plugin, once. Each test starts from a copy of that cache, which
 * holds none of its jobs.
 */
export default async function seedCache(project) {
  const box = new Sandbox({ 'seed.hip': '#include <stddef.h>', 'seed.cu': '#include <stddef.h>' });
  const targets = { hip: { kind: 'static', sources: ['seed.hip'] } };
  if (HAS_CUDA) targets.cuda = { kind: 'static', sources: ['seed.cu'] };
  const archs = ['gfx906', 'gfx90a', 'sm_80', 'sm_90'];
  box.configure({ archs, targets });
  await box.build(['--dry-run']);
  box.configure(tinyConfig({ archs, targets }));
  await box.build();
  rmSync(`${box.cache}/offload-v1/statistics`);
  const shared = `${box.cache}/offload-v1/aids`;
  for (const name of readdirSync(shared))
    if (!existsSync(`${shared}/${name}/carry-over.so`)) rmSync(`${shared}/${name}`, { recursive: true });
  project.provide('seed', box.cache);
  return () => box.remove();
}
