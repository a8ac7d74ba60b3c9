// The scenarios in which we run beside Ninja with ccache.
import { ninja, offload, recipeOf } from './contenders.js';
import { config, smallFiles, sortFile, stencil } from './sources.js';

/** @typedef {import('./contenders.js').Contender} Contender */
/** @typedef {import('./measure.js').Time} Time */
/** @typedef {import('./sources.js').Platform} Platform */
/** @typedef {(contender: Contender, record: (scenario: string, time: Time) => void) => void} Course */
/** @typedef {{ project: import('./sources.js').Files | string, course: Course }} Race */
/** @typedef {Map<string, Record<string, Time[]>>} Results For each scenario, each contender's times, round by round. */

export const PEER = 'Ninja with ccache';

/**
 * @param {Platform} platform
 * @returns {Record<string, Race>}
 */
export function racesFor(platform) {
  const { archs, extraArch, extension } = platform;
  return {
    small: {
      project: { ...config(archs), ...smallFiles(platform, 13) },
      course({ checkout, build }, record) {
        record('Cold, 13 small files', build());
        checkout.write({ [`src/stencil0.${extension}`]: stencil(0, { weight: 3 }) });
        record('Edit a kernel', build());
        record('Drop an arch', build(archs.slice(1)));
        record('Add a fourth arch', build([...archs, extraArch]));
      },
    },
    distinct: {
      project: { ...config(archs), ...smallFiles(platform, 13, true) },
      course: ({ build }, record) => record('Cold, no two files with the same includes', build()),
    },
    first: {
      project: { ...config(archs), ...smallFiles(platform, 1) },
      course: ({ build }, record) => record('One file, the very first build', build()),
    },
    probed: {
      project: { ...config(archs), ...smallFiles(platform, 1) },
      course({ checkout, build }, record) {
        // It probes and plans, and runs no job.
        checkout.offload(['build', '--dry-run']);
        record('One file, toolchain already probed', build());
      },
    },
    sort: {
      project: { ...config(archs), ...sortFile(platform, 0) },
      course({ checkout, build }, record) {
        record('Cold, one file with a radix sort', build());
        checkout.write(sortFile(platform, 1));
        record('Edit host code beside a radix sort', build());
      },
    },
  };
}

/**
 * The contenders take turns, and each round starts with another, so that a drift in the machine's speed hits all alike.
 * @param {Race} race
 * @param {{ rounds: number, exact: boolean, offloadJobs: boolean }} options
 * @param {Results} results
 */
export function runRace({ project, course }, { rounds, exact, offloadJobs }, results) {
  const recipe = recipeOf(project);
  /** @type {[string, () => Contender][]} */
  const entrants = [
    [PEER, () => ninja(project, recipe)],
    ['offload', () => offload(project)],
  ];
  if (exact) entrants.push(['--exact', () => offload(project, ['--exact'])]);
  if (offloadJobs) entrants.push(['--offload-jobs', () => ninja(project, recipe, ['--offload-jobs=4'])]);

  for (let round = 0; round < rounds; round++) {
    const shift = round % entrants.length;
    for (const [name, enter] of [...entrants.slice(shift), ...entrants.slice(0, shift)]) {
      const contender = enter();
      course(contender, (scenario, { wall, cpu }) => {
        console.error(`  ${scenario}: ${name} ${wall.toFixed(2)} s (${cpu.toFixed(2)} s of CPU)`);
        const times = results.get(scenario) ?? {};
        results.set(scenario, { ...times, [name]: [...(times[name] ?? []), { wall, cpu }] });
      });
      contender.checkout.remove();
    }
  }
}
