// The scenarios with a server. It runs on this machine, so they show our own costs and not a network's.
import { startWorker } from '../scripts/bazel-worker.js';
import { Checkout } from './contenders.js';
import { median } from './measure.js';
import { config, PLATFORMS, smallFiles } from './sources.js';

/**
 * @param {number} rounds
 * @returns {Promise<string[][]>}
 */
export async function remoteCache(rounds) {
  const rows = [['13 small files, 3 archs, empty local cache', 'No server', 'Cold server', 'Warm server', 'Ratio']];
  for (const platform of Object.values(PLATFORMS)) {
    const project = { ...config(platform.archs), ...smallFiles(platform, 13) };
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
    rows.push([platform.name, ...seconds, `${median(times.map(({ none, warm }) => none / warm)).toFixed(1)}×`]);
  }
  return rows;
}
