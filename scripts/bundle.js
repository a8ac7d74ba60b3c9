// Makes dist/: the workspaces as one bundle, their declarations, and the licences of the packages bundled with them.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const dist = join(root, 'dist');
/** @param {string} path */
const read = (path) => readFileSync(join(root, path), 'utf8');
const manifest = JSON.parse(read('package.json'));

/** The entries that users import, whose types must be declared. */
const LIBRARIES = { index: 'packages/api/src/index.ts' };

/** Cached plans are keyed on this, so that no version uses another's. */
function sourceDigest() {
  const sources = readdirSync(join(root, 'packages')).flatMap((name) =>
    readdirSync(join(root, 'packages', name, 'src'), { recursive: true, encoding: 'utf8' }).map(
      (file) => `packages/${name}/src/${file}`,
    ),
  );
  const hash = createHash('sha256');
  for (const path of sources.filter((path) => /(?<!\.test)\.ts$/.test(path)).sort())
    hash.update(path).update(read(path));
  return hash.digest('hex');
}

/** Only the root's `dependencies` stay outside. Loading the others from their many files would slow every start. */
async function bundle() {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: { ...LIBRARIES, cli: 'packages/cli/src/main.ts' },
    outdir: dist,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    external: Object.keys(manifest.dependencies),
    define: { PACKAGE_VERSION: JSON.stringify(manifest.version), SOURCE_DIGEST: JSON.stringify(sourceDigest()) },
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    metafile: true,
    logLevel: 'warning',
  });
  return Object.keys(metafile.inputs);
}

/** @param {string[]} inputs */
function writeLicences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(read(`${folder}/package.json`));
    const file = readdirSync(join(root, folder)).find((file) => /^licen[cs]e/i.test(file));
    return `## ${name} ${version}\n\n${file ? read(`${folder}/${file}`) : license}`;
  });
  writeFileSync(join(dist, 'LICENSES.md'), `# Packages in this bundle\n\n${notices.join('\n\n')}\n`);
}

/** Keeps the declarations that the entries reach, with paths in place of the workspaces' names. */
function writeDeclarations() {
  const all = join(dist, 'all-types');
  const options =
    '--ignoreConfig --noCheck --declaration --emitDeclarationOnly --allowImportingTsExtensions --module nodenext --target es2023 --types node';
  // Files that are reached through node_modules count as a library's, so each is named.
  const sources = readdirSync(join(root, 'packages'))
    .map((name) => `packages/${name}/src/index.ts`)
    .filter((path) => existsSync(join(root, path)));
  execFileSync(
    join(root, 'node_modules/.bin/tsc'),
    [...options.split(' '), '--rootDir', 'packages', '--outDir', all, ...sources],
    { cwd: root, stdio: 'inherit' },
  );

  const reached = new Set(Object.values(LIBRARIES).map((path) => relative('packages', path)));
  for (const source of reached) {
    const declaration = source.replace(/\.ts$/, '.d.ts');
    const text = readFileSync(join(all, declaration), 'utf8').replace(
      /(?<=from |import\()['"](\.[^'"]+|@offload\/[\w-]+)['"]/g,
      (_, name) => {
        const target = name.startsWith('@')
          ? `${name.slice('@offload/'.length)}/src/index.ts`
          : join(dirname(source), name);
        reached.add(target);
        return `'./${relative(dirname(source), target).replace(/\.ts$/, '.js')}'`;
      },
    );
    mkdirSync(dirname(join(dist, 'types', declaration)), { recursive: true });
    writeFileSync(join(dist, 'types', declaration), text);
  }
  rmSync(all, { recursive: true });
}

rmSync(dist, { recursive: true, force: true });
writeLicences(await bundle());
writeDeclarations();
