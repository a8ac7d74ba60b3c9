// The scenarios with a server. It runs on this machine, so they show our own costs and not a network's.
import { startWorker } from '../scripts/bazel-worker.js';
import { Checkout } from './checkout.js';
import { median } from './measure.js';
import { config, PLATFORMS, smallFiles } from './sources.js';

/**
 * @param {number} rounds
 * @returns {Promise<string[][]>}
 */
export async function remoteCache(rounds) {
  const rows = [['3 archs, empty local cache', 'No server', 'Cold server', 'Warm server', 'Ratio']];
  // Two sizes tell the cost of meeting the toolchain from that of each file.
  for (const [platform, count] of /** @type {const} */ ([
    [PLATFORMS.hip, 13],
    [PLATFORMS.hip, 52],
    [PLATFORMS.cuda, 13],
  ])) {
    const project = { ...config(platform.archs), ...smallFiles(platform, count) };
    const build = (OFFLOAD_REMOTE = '') => {
      const { wall, stdout } = new Checkout(project).offload(['build', '--json'], { OFFLOAD_REMOTE });
      return { wall, ran: JSON.parse(stdout.trim().split('\n').at(-1) ?? '').jobs.ran };
    };
    /** @type {{ none: number, cold: number, warm: number }[]} */
    const times = [];
    for (let round = 0; round < rounds; round++) {
      const server = await startWorker();
      const [none, cold, warm] = [build(), build(server.url), build(server.url)];
      await server.stop();
      if (warm.ran > 0) throw new Error(`${warm.ran} jobs ran although the server was warm`);
      times.push({ none: none.wall, cold: cold.wall, warm: warm.wall });
      console.error(`  ${platform.name}: ${JSON.stringify(times.at(-1))}`);
    }
    const seconds = /** @type {const} */ (['none', 'cold', 'warm']).map(
      (name) => `${median(times.map((time) => time[name])).toFixed(2)} s`,
    );
    rows.push([
      `${count} small ${platform.name} files`,
      ...seconds,
      `${median(times.map(({ none, warm }) => none / warm)).toFixed(1)}×`,
    ]);
  }
  return rows;
}
