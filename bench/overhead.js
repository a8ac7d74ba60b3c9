// The scenarios that measure our own work: no-ops and planning.
import { Checkout } from './checkout.js';
import { recipeIn } from './contenders.js';
import { measure, median } from './measure.js';
import { config, manyFiles, manyHeaders, PLATFORMS, smallFiles } from './sources.js';

const TWO_ARCHS = ['gfx906', 'gfx90a'];
const REPORT_MEMORY = `--import=data:text/javascript,${encodeURIComponent("process.on('exit',()=>console.error(process.resourceUsage().maxRSS))")}`;

/** @returns {string[][]} */
export function overhead() {
  const rows = [['Scenario', '`node -e 0`', 'offload', 'Ratio']];
  /**
   * @param {string} scenario
   * @param {Checkout} checkout
   * @param {string[]} args
   */
  function repeat(scenario, checkout, args) {
    checkout.offload(args);
    const pairs = Array.from({ length: 21 }, () => ({
      node: measure([process.execPath, '-e', '0'], checkout.root).wall,
      ours: checkout.offload(args).wall,
    }));
    const ms = (/** @type {'node' | 'ours'} */ name) =>
      `${Math.round(1000 * median(pairs.map((pair) => pair[name])))} ms`;
    rows.push([scenario, ms('node'), ms('ours'), `${median(pairs.map(({ node, ours }) => ours / node)).toFixed(1)}×`]);
  }

  const { hip } = PLATFORMS;
  const single = new Checkout({ ...config(hip.archs), ...smallFiles(hip, 1) });
  const [compile] = recipeIn(single, single.offload(['build', '--json']).stdout).compiles;
  repeat('A launcher hit, a small HIP file, 3 archs', single, ['cc', ...(compile?.arguments ?? []), '-MD']);
  repeat('No-op, 100 HIP files, 2 archs', new Checkout({ ...config(TWO_ARCHS), ...smallFiles(hip, 99) }), ['build']);
  repeat('No-op, 5,000 headers in 100 include folders', new Checkout(manyHeaders(100, 50)), ['build']);
  return rows;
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
