// The Remote Execution API server that the tests and the benchmark use: Bazel's own worker, from Debian's sources.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const HOME = fileURLToPath(new URL('../node_modules/.cache/bazel-worker-1', import.meta.url));
const PACKAGE = 'com/google/devtools/build/remote/worker';

/** It runs whatever it is sent, without authentication, so it must listen on loopback alone. It says on which port. */
const PATCHES = {
  'NettyServerBuilder.forPort(workerOptions.listenPort)':
    'NettyServerBuilder.forAddress(new java.net.InetSocketAddress(java.net.InetAddress.getLoopbackAddress(), 0))',
  'server.start();': 'server.start(); System.out.println(server.getPort());',
};

export function buildWorker() {
  if (existsSync(HOME)) return;
  console.log("Building Bazel's worker, the tests' remote server, from Debian's bazel-bootstrap-source");
  const draft = `${HOME}.draft`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(join(draft, 'done'), { recursive: true });
  const run = (/** @type {string} */ program, /** @type {string[]} */ args) =>
    execFileSync(program, args, { cwd: draft, stdio: 'pipe' });
  run('apt-get', ['download', 'bazel-bootstrap-source', 'bazel-bootstrap-data']);
  for (const name of readdirSync(draft)) if (name.endsWith('.deb')) run('dpkg-deb', ['--extract', name, '.']);

  const sources = join(draft, 'usr/src/bazel-bootstrap/src/tools/remote/src/main/java');
  const main = join(sources, PACKAGE, 'RemoteWorker.java');
  for (const [before, after] of Object.entries(PATCHES)) {
    const text = readFileSync(main, 'utf8');
    if (!text.includes(before)) throw new Error(`${main} no longer has ${before}`);
    writeFileSync(main, text.replace(before, after));
  }
  renameSync(join(draft, 'usr/share/bazel/A-server.jar'), join(draft, 'done/bazel.jar'));
  const files = readdirSync(sources, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.java'));
  run('javac', ['-proc:none', '-cp', 'done/bazel.jar', '-d', 'done', ...files.map((name) => join(sources, name))]);
  renameSync(join(draft, 'done'), HOME);
  rmSync(draft, { recursive: true });
}

/** The JVM, and the libraries that it needs. With only these, a worker has no compiler, header, SDK or project. */
function javaRuntime() {
  const java = execFileSync('sh', ['-c', 'readlink -f "$(command -v java)"'], { encoding: 'utf8' }).trim();
  const home = dirname(dirname(java));
  const natives = ['server/libjvm.so', 'libzip.so', 'libnio.so'].map((name) => join(home, 'lib', name));
  const linked = execFileSync('ldd', [java, ...natives], { encoding: 'utf8' }).match(/\/\S+(?= \(0x)/g) ?? [];
  const settings = readdirSync('/etc').flatMap((name) => (name.startsWith('java-') ? `/etc/${name}` : []));
  return { java, paths: [...new Set([home, ...settings, ...linked.filter((path) => !path.startsWith(home))])] };
}

/**
 * Starts a server with an empty cache, in a file system of its own.
 * @param {{ sees?: string[] }} options `sees` are the paths of this machine that it has too, as an image would.
 */
export async function startWorker({ sees = [] } = {}) {
  const data = mkdtempSync(join(tmpdir(), 'offload-worker-'));
  mkdirSync(join(data, 'cas'));
  const { java, paths } = javaRuntime();
  const child = spawn(
    'bwrap',
    [
      ...['--die-with-parent', '--unshare-pid', '--clearenv', '--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
      ...[...paths, ...sees].flatMap((path) => ['--ro-bind', path, path]),
      ...['--ro-bind', HOME, '/worker', '--bind', data, '/data', '--chdir', '/data'],
      ...[java, '-XX:+UseSerialGC', '-Dfile.encoding=UTF-8'],
      ...['-cp', '/worker:/worker/bazel.jar'],
      ...[`${PACKAGE}/RemoteWorker`, '--cas_path=/data/cas', '--work_path=/tmp/work', '--jobs=2'],
    ],
    { stdio: ['ignore', 'pipe', 'pipe'] },
  );
  let log = '';
  child.stderr.on('data', (text) => {
    log = (log + text).slice(-4000);
  });
  const ended = once(child, 'close');
  const [port] = await Promise.race([once(createInterface(child.stdout), 'line'), ended.then(() => [])]);
  if (!port) throw new Error(`Bazel's worker did not start:\n${log}`);
  return {
    port: Number(port),
    url: `grpc://127.0.0.1:${port}`,
    /** The folder of its blobs and results. */
    cas: join(data, 'cas'),
    async stop() {
      child.kill('SIGKILL');
      await ended;
      rmSync(data, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
