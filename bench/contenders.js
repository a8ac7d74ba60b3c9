// The tools that are compared. Each has its own copy of a project, and its own cache.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { measure } from './measure.js';

/** @typedef {import('./sources.js').Files} Files */
/** @typedef {import('./measure.js').Time} Time */

export const OFFLOAD = [process.execPath, fileURLToPath(new URL('../bin/offload.js', import.meta.url))];
export const CORES = availableParallelism();

const scratch = mkdtempSync(join(tmpdir(), 'offload-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export class Checkout {
  root = mkdtempSync(join(scratch, 'checkout-'));
  cache = `${this.root}.cache`;

  /** @param {Files | string} project Its files, or a folder to copy. */
  constructor(project) {
    if (typeof project !== 'string') this.write(project);
    else
      cpSync(project, this.root, {
        recursive: true,
        filter: (path) => path !== join(project, 'build') && !path.endsWith('/.git'),
      });
  }

  /** @param {Files} files */
  write(files) {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.root, path)), { recursive: true });
      writeFileSync(join(this.root, path), text);
    }
  }

  /**
   * @param {string[]} args
   * @param {Record<string, string>} env
   */
  offload(args, env = {}) {
    return measure([...OFFLOAD, ...args], this.root, { OFFLOAD_CACHE_DIR: this.cache, ...env });
  }

  remove() {
    for (const path of [this.root, this.cache]) rmSync(path, { recursive: true, force: true });
  }
}

/** @typedef {{ checkout: Checkout, build(archs?: string[]): Time }} Contender */

/**
 * @param {Files | string} project
 * @param {string[]} flags
 * @returns {Contender}
 */
export function offload(project, flags = []) {
  const checkout = new Checkout(project);
  return {
    checkout,
    build: (archs) => checkout.offload(['build', `-j${CORES}`, ...flags, ...(archs ? [`--arch=${archs}`] : [])]),
  };
}

/** @typedef {{ compiles: { file: string, output: string, arguments: string[] }[], links: string[][], built: string }} Recipe */

/**
 * Builds a project once, to learn its plain compile commands and its link.
 * @param {Files | string} project
 * @returns {Recipe}
 */
export function recipeOf(project) {
  const checkout = new Checkout(project);
  const events = checkout
    .offload(['build', '--json'])
    .stdout.trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const links = events
    .filter((event) => event.type === 'job-start' && event.step === 'link')
    .map((event) => event.command);
  if (
    links.length !== 1 ||
    events.some((event) => event.type === 'job' && event.step === 'device link' && !event.source)
  ) {
    throw new Error('the benchmark takes a project of one executable, without libraries or relocatable device code');
  }
  return {
    compiles: JSON.parse(readFileSync(join(checkout.root, 'build/compile_commands.json'), 'utf8')),
    links,
    built: checkout.root,
  };
}

/**
 * Ninja with ccache, on the same commands as ours.
 * @param {Files | string} project
 * @param {Recipe} recipe
 * @param {string[]} deviceFlags Added to each HIP or CUDA compile.
 * @returns {Contender}
 */
export function ninja(project, { compiles, links, built }, deviceFlags = []) {
  const checkout = new Checkout(project);
  // The empty headers that stand in for those which the SDK lacks.
  const stubs = 'build/.offload/include';
  if (compiles.some((entry) => entry.arguments.includes(stubs)))
    cpSync(join(built, stubs), join(checkout.root, stubs), { recursive: true });
  const shell = (/** @type {string[]} */ argv) =>
    argv
      .map((arg) => `'${arg.replaceAll("'", "'\\''")}'`)
      .join(' ')
      .replaceAll('$', '$$$$');
  const path = (/** @type {string} */ name) => name.replace(/[$ :]/g, '$$$&');

  /** @param {string[] | undefined} archs */
  function manifest(archs) {
    const rules = compiles.map(({ file, output, arguments: given }) => {
      const isArch = (/** @type {string} */ arg) => arg.startsWith('--offload-arch=');
      const device = given.some(isArch)
        ? [...(archs?.map((arch) => `--offload-arch=${arch}`) ?? given.filter(isArch)), ...deviceFlags]
        : [];
      const argv = ['ccache', ...given.filter((arg) => !isArch(arg)), ...device, '-MD', '-MF', `${output}.d`];
      return `build ${path(output)}: compile ${path(file)}\n  line = ${shell(argv)}\n`;
    });
    const link = (links[0] ?? []).filter((arg) => !arg.startsWith('--dependency-file'));
    const objects = compiles.map(({ output }) => path(output)).join(' ');
    return [
      'rule compile\n  command = $line\n  depfile = $out.d\n  deps = gcc\nrule link\n  command = $line\n',
      ...rules,
      `build program: link ${objects}\n  line = ${shell(link.with(link.indexOf('-o') + 1, 'program'))}\n`,
    ].join('');
  }

  return {
    checkout,
    build(archs) {
      checkout.write({ 'build.ninja': manifest(archs) });
      return measure(['ninja', `-j${CORES}`], checkout.root, { CCACHE_DIR: checkout.cache });
    },
  };
}
