// Installs what this repository needs, and bundles it. Only this script installs anything; `offload` never does.
// Usage: node scripts/setup.js hip|all
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildWorker } from './bazel-worker.js';

const llvm = (/** @type {number} */ version) =>
  ['clang-N', 'lld-N', 'llvm-N', 'clang-tools-N', 'libclang-N-dev', 'llvm-N-dev'].map((name) =>
    name.replace('N', `${version}`),
  );
const HIP = [...llvm(19), 'libamdhip64-dev', 'rocm-device-libs', 'g++'];
const ALL = [
  ...HIP,
  ...llvm(22),
  'librocprim-dev',
  'libamd-comgr-dev',
  'hipcc',
  'ccache',
  'ninja-build',
  'cmake',
  'make',
  'meson',
  'libclang-rt-19-dev',
  'git',
  'graphviz',
  'chromium',
  'default-jdk-headless',
  'bubblewrap',
  'openssl',
  'nginx-light',
  'strace',
  'pkg-config',
  'zlib1g-dev',
  'python3-pip',
  'python3-setuptools',
  'python3-wheel',
];

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** @param {string[]} argv */
function run([program = '', ...args]) {
  if (spawnSync(program, args, { stdio: 'inherit' }).status === 0) return;
  console.error(`error: this failed: ${[program, ...args].join(' ')}`);
  process.exit(1);
}

/** @param {string[]} packages */
function installDebianPackages(packages) {
  if (!existsSync('/etc/debian_version')) {
    console.log(
      `This is not Debian, so nothing is installed. You need your system's equivalents of:\n  ${packages.join(' ')}`,
    );
    return;
  }
  const query = spawnSync('dpkg-query', ['--show', `--showformat=\${Package} \${db:Status-Status}\n`, ...packages], {
    encoding: 'utf8',
  });
  const missing = packages.filter((name) => !query.stdout.split('\n').includes(`${name} installed`));
  if (missing.length === 0) return;

  const sudo = process.getuid?.() === 0 ? [] : ['sudo'];
  console.log(`Installing Debian packages with ${[...sudo, 'apt-get'].join(' ')}:\n  ${missing.join(' ')}`);
  const aptGet = [...sudo, 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq'];
  // One unreachable source makes the update fail, although the install may not need it.
  spawnSync(aptGet[0] ?? '', [...aptGet.slice(1), 'update'], { stdio: 'inherit' });
  run([...aptGet, 'install', '--yes', '--no-install-recommends', ...missing]);
}

const changedAt = (/** @type {string} */ path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

installDebianPackages(process.argv[2] === 'hip' ? HIP : ALL);
if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.log('Installing the npm dependencies with npm ci');
  run(['npm', 'ci', '--include=dev', '--ignore-scripts']);
}
if (process.argv[2] !== 'hip' && existsSync('/etc/debian_version')) buildWorker();
// The bundle holds bytecode for one version of Node, so turbo must not restore another's.
Object.assign(process.env, { BYTECODE_FOR: process.version, TURBO_TELEMETRY_DISABLED: '1' });
run(['node_modules/.bin/turbo', 'run', 'bundle:run', '--no-update-notifier']);
