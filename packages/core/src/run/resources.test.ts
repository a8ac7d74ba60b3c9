import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { coreCount, freeMemory } from './resources.ts';

function system(files) {
  const root = mkdtempSync(join(tmpdir(), 'offload-test-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  }
  return root;
}

test("a version 2 control group's limits hold, also a parent's, and its page cache counts as free", () => {
  const root = system({
    'proc/self/cgroup': '0::/pod/build',
    'sys/fs/cgroup/pod/build/cpu.max': 'max 100000',
    'sys/fs/cgroup/pod/build/memory.max': 'max',
    'sys/fs/cgroup/pod/cpu.max': '50000 100000',
    'sys/fs/cgroup/pod/memory.max': '1000',
    'sys/fs/cgroup/pod/memory.stat': 'anon 300\nfile 700',
  });
  expect([coreCount(root), freeMemory(root)]).toEqual([1, 700]);
});

test('version 1 limits hold too, and -1 is none', () => {
  const files = {
    'proc/self/cgroup': '4:memory:/job\n1:cpu,cpuacct:/',
    'sys/fs/cgroup/cpu/cpu.cfs_quota_us': '100000',
    'sys/fs/cgroup/cpu/cpu.cfs_period_us': '100000',
    'sys/fs/cgroup/memory/job/memory.limit_in_bytes': '500',
    'sys/fs/cgroup/memory/job/memory.stat': 'rss 1\ntotal_rss 100',
  };
  expect([coreCount(system(files)), freeMemory(system(files))]).toEqual([1, 400]);
  expect(coreCount(system({ ...files, 'sys/fs/cgroup/cpu/cpu.cfs_quota_us': '-1' }))).toBe(availableParallelism());
});
