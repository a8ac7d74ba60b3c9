// The scenarios of watch mode.
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as pause } from 'node:timers/promises';
import { Checkout, OFFLOAD } from './checkout.js';
import { ninja, recipeIn } from './contenders.js';
import { ENV, median } from './measure.js';
import { config, manyFiles, PLATFORMS, smallFiles, stencil } from './sources.js';

/** @typedef {import('./sources.js').Files} Files */

/** A person doesn't save again the moment a build ends. */
const PAUSE_MS = 300;

/** @param {Checkout} checkout */
async function startWatch(checkout) {
  const [node = '', ...args] = OFFLOAD;
  const env = { ...ENV, OFFLOAD_CACHE_DIR: checkout.cache };
  const child = spawn(node, [...args, 'watch', '--json'], {
    cwd: checkout.root,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

  /**
   * Saves some files, and gives the milliseconds to the first process and to the end of the build.
   * @param {Files} files
   */
  async function save(files) {
    const start = performance.now();
    checkout.write(files);
    let toProcess = Number.NaN;
    for (;;) {
      const event = JSON.parse((await lines.next()).value);
      if (event.type === 'job-start' && Number.isNaN(toProcess)) toProcess = performance.now() - start;
      if (event.type === 'summary' && !event.ok) throw new Error(`a build failed in ${checkout.root}`);
      if (event.type === 'summary') return { toProcess, toEnd: performance.now() - start };
    }
  }
  await save({});
  await pause(10 * PAUSE_MS);
  const megabytes = () =>
    Math.round(Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1]) / 1000);
  return { save, megabytes, stop: () => child.kill('SIGINT') };
}

/** @returns {Promise<string[][]>} */
export async function watchMode() {
  const rows = [['Scenario', 'Result']];
  const platform = PLATFORMS.hip;

  const large = await startWatch(new Checkout({ ...config([]), ...manyFiles(1000, 'cpp') }));
  const delays = [];
  for (let edit = 0; edit < 15; edit++) {
    delays.push((await large.save({ 'src/part5/unit500.cpp': `int unit500() { return ${edit}; }\n` })).toProcess);
    await pause(PAUSE_MS);
  }
  large.stop();
  rows.push(['From a save to the first compiler process, 1,000 files', `${Math.round(median(delays))} ms`]);

  const project = { ...config(['gfx90a']), ...smallFiles(platform, 3) };
  const model = new Checkout(project);
  const peer = ninja(project, recipeIn(model, model.offload(['build', '--json']).stdout));
  const ours = await startWatch(new Checkout(project));
  peer.build();
  /** @type {{ peer: number, ours: number }[]} */
  const times = [];
  for (const weight of [3, 4, 5, 6, 7]) {
    const files = { 'src/stencil0.hip': stencil(0, { weight }) };
    peer.checkout.write(files);
    times.push({ peer: peer.build().wall, ours: (await ours.save(files)).toEnd / 1000 });
    await pause(PAUSE_MS);
  }
  ours.stop();
  const seconds = (/** @type {'peer' | 'ours'} */ name) => `${median(times.map((time) => time[name])).toFixed(2)} s`;
  const ratio = median(times.map(({ peer, ours }) => peer / ours)).toFixed(1);
  rows.push([
    'From a save to a linked program, a small HIP kernel, one arch',
    `${seconds('ours')}; Ninja by hand ${seconds('peer')}; ${ratio}×`,
  ]);

  const long = await startWatch(new Checkout({ ...config([]), ...manyFiles(10, 'cpp') }));
  const memory = [];
  for (let edit = 1; edit <= 500; edit++) {
    await long.save({ 'src/part0/unit1.cpp': `int unit1() { return ${edit}; }\n` });
    if (edit % 100 === 0) memory.push(long.megabytes());
  }
  long.stop();
  return [...rows, ['Memory after each 100 of 500 rebuilds', `${memory.join(', ')} MB`]];
}
