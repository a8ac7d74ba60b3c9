import { readFileSync, writeFileSync } from 'node:fs';
import { median } from './measure.js';
import { PEER, SCCACHE } from './races.js';

/** @typedef {import('./races.js').Results} Results */

/**
 * How many times faster than the peer a contender is: the median over the rounds.
 * @param {Record<string, import('./measure.js').Time[]>} times
 * @param {string} name
 * @param {'wall' | 'cpu'} clock
 */
function speedup(times, name, clock) {
  return median((times[name] ?? []).map((time, round) => (times[PEER]?.[round]?.[clock] ?? 0) / time[clock]));
}

/** @param {Results} results */
export function raceRows(results) {
  const others = Object.keys([...results.values()][0] ?? {}).filter((name) => name !== PEER && name !== 'offload');
  const rows = [
    [
      'Scenario',
      PEER,
      'offload',
      'Wall',
      'CPU',
      ...others.map((name) => (name === SCCACHE ? 'sccache wall' : `\`${name}\` wall, CPU`)),
    ],
  ];
  for (const [scenario, times] of results) {
    const seconds = (/** @type {string} */ name) =>
      `${median((times[name] ?? []).map(({ wall }) => wall)).toFixed(2)} s`;
    const ratios = (/** @type {string} */ name) =>
      [speedup(times, name, 'wall'), speedup(times, name, 'cpu')].map(
        (ratio) => `${ratio.toFixed(ratio < 2 ? 2 : 1)}×`,
      );
    rows.push([
      scenario,
      seconds(PEER),
      seconds('offload'),
      ...ratios('offload'),
      // sccache compiles in a server, whose CPU time we don't see.
      ...others.map((name) =>
        ratios(name)
          .slice(0, name === SCCACHE ? 1 : 2)
          .join(', '),
      ),
    ]);
  }
  return rows;
}

/** @param {string[][]} rows */
export function markdown([head = [], ...body]) {
  // Padded, so that it can be read in a terminal too.
  const widths = head.map((title, column) => Math.max(3, title.length, ...body.map((row) => row[column]?.length ?? 0)));
  return [head, widths.map((width) => '-'.repeat(width)), ...body]
    .map((row) => `| ${widths.map((width, column) => (row[column] ?? '').padEnd(width)).join(' | ')} |\n`)
    .join('');
}

/**
 * Replaces one table of the docs.
 * @param {string} name
 * @param {string} table
 */
export function publish(name, table) {
  const page = new URL(`../docs/${name === 'simulation' ? 'remote' : 'performance'}.md`, import.meta.url);
  const section = new RegExp(`(<!-- ${name} -->\\n)[^]*?(<!-- /${name} -->)`);
  writeFileSync(
    page,
    readFileSync(page, 'utf8').replace(section, (_, open, close) => open + table + close),
  );
}

/**
 * Draws docs/speedup.svg.
 * @param {Results} results
 * @param {string} title
 */
export function drawChart(results, title) {
  const bars = [...results]
    .map(([scenario, times]) => ({ scenario, ratio: speedup(times, 'offload', 'wall') }))
    .sort((a, b) => b.ratio - a.ratio);
  const [left, top, step, width] = [330, 44, 26, 800];
  const unit = (width - left - 60) / Math.max(1, bars[0]?.ratio ?? 1);
  const bottom = top + step * bars.length;
  const shapes = bars.flatMap(({ scenario, ratio }, index) => {
    const [y, end] = [top + step * index, Math.round(left + ratio * unit)];
    return [
      `<text x="${left - 10}" y="${y + 14}" text-anchor="end">${scenario.replaceAll('`', '')}</text>`,
      `<rect x="${left}" y="${y}" width="${end - left}" height="18" rx="2" fill="#2f81f7"/>`,
      `<text x="${Math.max(end, Math.round(left + unit)) + 6}" y="${y + 14}">${ratio.toFixed(1)}×</text>`,
    ];
  });
  const peer = Math.round(left + unit);
  const svg = [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 28}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
    `<text x="16" y="26" font-weight="bold">${title}</text>`,
    ...shapes,
    `<path d="M${peer} ${top - 4}V${bottom}" stroke="#1f2328" stroke-dasharray="3 3"/>`,
    `<text x="${peer}" y="${bottom + 16}" text-anchor="middle">${PEER}</text>`,
    '</svg>\n',
  ];
  writeFileSync(new URL('../docs/speedup.svg', import.meta.url), svg.join('\n'));
}
