import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll } from 'vitest';
import { startWorker } from '../../scripts/bazel-worker.js';
import { tinyProject } from './index.ts';
import { kernel } from './sources.ts';

/** One real server for a file of tests. Its fields are there once they run. */
export function sharedWorker() {
  const worker = {};
  beforeAll(async () => void Object.assign(worker, await startWorker()));
  afterAll(() => worker.stop?.());
  return worker;
}

/** Gives checkouts of one project, each with a local cache of its own. No server has seen its code before. */
export function checkouts(files = {}, config = {}) {
  const factor = Number.parseInt(randomUUID().slice(0, 5), 16);
  let count = 0;
  return (url, env = {}) => {
    const folder = `${'deep/'.repeat(count++)}project`;
    const box = tinyProject({ 'src/a.hip': kernel('a', `${factor}`), ...files }, config, { folder });
    Object.assign(box.env, url && { OFFLOAD_REMOTE: url }, env);
    return box;
  };
}

export function warnings({ notices }) {
  return notices.map(({ message }) => message);
}
