// The scenarios that measure our own work: no-ops and planning.
import { Checkout } from './contenders.js';
import { measure, median } from './measure.js';
import { config, manyFiles, smallFiles } from './sources.js';

const TWO_ARCHS = ['gfx906', 'gfx90a'];
const REPORT_MEMORY = `--import=data:text/javascript,${encodeURIComponent("process.on('exit',()=>console.error(process.resourceUsage().maxRSS))")}`;

/**
 * @param {import('./sources.js').Platform} platform
 * @returns {string[][]}
 */
export function noOp(platform) {
  const checkout = new Checkout({ ...config(platform.archs.slice(0, 2)), ...smallFiles(platform, 99) });
  checkout.offload(['build']);
  const pairs = Array.from({ length: 21 }, () => ({
    node: measure([process.execPath, '-e', '0'], checkout.root).wall,
    ours: checkout.offload(['build']).wall,
  }));
  const ms = (/** @type {'node' | 'ours'} */ name) =>
    `${Math.round(1000 * median(pairs.map((pair) => pair[name])))} ms`;
  return [
    ['Scenario', '`node -e 0`', 'offload', 'Ratio'],
    [
      `No-op, 100 ${platform.name} files, 2 archs`,
      ms('node'),
      ms('ours'),
      `${median(pairs.map(({ node, ours }) => ours / node)).toFixed(1)}×`,
    ],
  ];
}

/** @returns {string[][]} */
export function scale() {
  const rows = [['Scenario', 'Files', 'Time', 'Peak memory']];
  for (const [scenario, extension, args] of /** @type {const} */ ([
    ['Planning (`--dry-run`), HIP, 2 archs', 'hip', ['build', '--dry-run']],
    ['No-op, C++', 'cpp', ['build']],
  ])) {
    for (const count of [1000, 10_000]) {
      const checkout = new Checkout({ ...config(TWO_ARCHS), ...manyFiles(count, extension) });
      checkout.offload([...args]);
      const runs = [1, 2, 3].map(() => checkout.offload([...args], { NODE_OPTIONS: REPORT_MEMORY }));
      const megabytes = Math.round(median(runs.map(({ stderr }) => Number(stderr))) / 1000);
      rows.push([
        scenario,
        count.toLocaleString('en'),
        `${median(runs.map(({ wall }) => wall)).toFixed(2)} s`,
        `${megabytes} MB`,
      ]);
      console.error(`  ${rows.at(-1)?.join(' ')}`);
      checkout.remove();
    }
  }
  return rows;
}
