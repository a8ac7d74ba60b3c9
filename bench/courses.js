// The scenarios in which we run beside Ninja with ccache.
import { basename } from 'node:path';
import { kernelBesideSort, manyKernels } from './kernel-sources.js';
import { measure } from './measure.js';
import { config, heavyFiles, PLATFORMS, smallFiles, sortFile, stencil } from './sources.js';

/** @typedef {import('./races.js').Course} Course */
/** @typedef {import('./races.js').Race} Race */
/** @typedef {import('./sources.js').Platform} Platform */

/**
 * @param {Platform} platform
 * @returns {Course}
 */
export function smallCourse({ archs, extraArch, extension }) {
  return ({ checkout, build }, record) => {
    record('Cold, 13 small files', build());
    checkout.write({ [`src/stencil0.${extension}`]: stencil(0, { weight: 3 }) });
    record('Edit a kernel', build());
    record('Drop an arch', build(archs.slice(1)));
    record('Add a fourth arch', build([...archs, extraArch]));
  };
}

/**
 * @param {Platform} platform
 * @returns {Record<string, Race>}
 */
export function racesFor(platform) {
  const { archs, extension, settings } = platform;
  const small = smallFiles(platform, 13);
  const configured = (more = {}) => config(archs, { ...settings, ...more });
  // Its macro keeps it from sharing a job or a precompiled header.
  const other = { ...configured({ defines: { OTHER: 1 } }), ...smallFiles(platform, 1) };
  const otherProject = Object.fromEntries(Object.entries(other).map(([path, text]) => [`other/${path}`, text]));
  /** @type {(scenario: string) => Course} */
  const cold =
    (scenario) =>
    ({ build }, record) =>
      record(scenario, build());
  return {
    small: { project: { ...configured(), ...small }, course: smallCourse(platform) },
    second: {
      project: { ...configured(), ...small, ...otherProject },
      course({ checkout, build }, record) {
        checkout.offload(['build', '-C', 'other']);
        record("Cold, but clang's plugin is built", build());
      },
    },
    // One header that the tests don't cover has all of them checked, as with any other SDK.
    guarded: {
      project: {
        ...configured(),
        ...small,
        'src/common.h': `${small['src/common.h']}#include <${platform.untried}>\n`,
      },
      course: cold('Cold, 13 small files, SDK headers checked first'),
    },
    debug: {
      project: { ...configured({ flags: { compile: ['-g'] } }), ...small },
      course: cold('Cold, 13 small files with `-g`'),
    },
    distinct: {
      project: { ...configured(), ...smallFiles(platform, 13, true) },
      course: cold('Cold, no two files with the same includes'),
    },
    heavy: {
      project: { ...configured({ precompile: ['src/heavy.h'] }), ...heavyFiles(platform, 13) },
      course({ checkout, build }, record) {
        record('Cold, 13 files with a heavy header in `precompile`', build());
        checkout.write({ [`src/stencil0.${extension}`]: stencil(0, { weight: 3, header: 'heavy.h' }) });
        record('Edit a kernel in one of those', build());
      },
    },
    first: { project: { ...configured(), ...smallFiles(platform, 1) }, course: cold('One file, the very first build') },
    probed: {
      project: { ...configured(), ...smallFiles(platform, 1) },
      course({ checkout, build }, record) {
        // It probes and plans, and runs no job.
        checkout.offload(['build', '--dry-run']);
        record('One file, toolchain already probed', build());
      },
    },
    sort: {
      project: { ...configured(), ...sortFile(platform, 0) },
      course({ checkout, build }, record) {
        record('Cold, one file with a radix sort', build());
        checkout.write(sortFile(platform, 1));
        record('Edit host code beside a radix sort', build());
        if (platform !== PLATFORMS.nvcc) return;
        // The third compile precompiles the host's headers.
        for (const [index, which] of ['second', 'third'].entries()) {
          checkout.write(sortFile(platform, index + 2));
          record(`The ${which} such edit`, build());
        }
      },
    },
  };
}

/**
 * Each has `splitKernels`, and comes with the same project without it.
 * @param {Platform} platform
 * @returns {(Race & { whole: import('./sources.js').Files })[]}
 */
export function kernelRaces({ archs }) {
  const sources = { 'a kernel beside a sort': kernelBesideSort, '36 kernels': manyKernels };
  return Object.entries(sources).flatMap(([name, files]) =>
    [[], ['-g']].map((compile) => ({
      project: { ...config(archs, { flags: { compile }, splitKernels: true }), ...files() },
      whole: { ...config(archs, { flags: { compile } }), ...files() },
      course({ checkout, build }, record) {
        const title = `${name}${compile.length > 0 ? ', `-g`' : ''}`;
        record(`Cold, ${title}`, build());
        checkout.write(files({ kernel: 1 }));
        record(`Edit one kernel: ${title}`, build());
        if (compile.length > 0) return;
        checkout.write(files({ kernel: 1, template: 1 }));
        record(`Edit what all use: ${title}`, build());
      },
    })),
  );
}

/**
 * A cold build of the user's own project, and one after each patch.
 * @param {string} folder
 * @param {string[]} patches
 * @returns {Course}
 */
export function projectCourse(folder, patches) {
  return ({ checkout, build }, record) => {
    record(`Cold, ${basename(folder)}`, build());
    for (const patch of patches) {
      measure(['git', 'apply', patch], checkout.root);
      record(basename(patch).replace(/\.\w+$/, ''), build());
    }
  };
}
