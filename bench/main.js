// The benchmark. docs/performance.md has its method and its options.

import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { noOp, scale } from './overhead.js';
import { racesFor, runRace } from './races.js';
import { remoteCache } from './remote.js';
import { drawChart, markdown, publish, raceRows } from './report.js';
import { simulation } from './simulation.js';
import { PLATFORMS } from './sources.js';
import { watchMode } from './watch.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    only: { type: 'string' },
    project: { type: 'string' },
    quick: { type: 'boolean', default: false },
    write: { type: 'boolean', default: false },
  },
});
const options = { rounds: Number(values.rounds), exact: !values.quick, offloadJobs: false };

/** @type {Record<string, () => string[][] | Promise<string[][]>>} */
const PARTS = { scale, watch: watchMode, remote: () => remoteCache(options.rounds), simulation };
for (const [name, platform] of Object.entries(PLATFORMS)) {
  PARTS[`${name}-noop`] = () => noOp(platform);
  PARTS[name] = () => {
    /** @type {import('./races.js').Results} */
    const results = new Map();
    const races = Object.entries(racesFor(platform)).filter(([race]) => values.only?.split(',').includes(race) ?? true);
    // It needs the new offload driver, which Debian's HIP headers don't work with.
    for (const [, race] of races) runRace(race, { ...options, offloadJobs: name === 'cuda' && !values.quick }, results);
    if (values.write && name === 'hip')
      drawChart(results, 'Times faster than Ninja with ccache: HIP, three archs, wall time');
    return raceRows(results);
  };
}

function ownProject() {
  /** @type {import('./races.js').Results} */
  const results = new Map();
  const project = resolve(process.env.INIT_CWD ?? '', values.project ?? '');
  runRace(
    { project, course: ({ build }, record) => record(`Cold, ${project.split('/').at(-1)}`, build()) },
    options,
    results,
  );
  return raceRows(results);
}

for (const name of values.project ? ['project'] : positionals.length > 0 ? positionals : Object.keys(PARTS).sort()) {
  const part = name === 'project' ? ownProject : PARTS[name];
  if (!part || !(options.rounds >= 1)) {
    console.error(
      `Usage: npm run bench -- [${Object.keys(PARTS).sort().join('|')}]... [--rounds N] [--project DIR] [--quick] [--write]`,
    );
    process.exit(2);
  }
  console.error(name);
  const table = markdown(await part());
  console.log(table);
  if (values.write) publish(name, table);
}
