import { isBuiltin } from 'node:module';
import { dirname, extname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Problem, type Reader } from '@offload/core';
import { type BuildFailure, build, type ImportKind, type Loader, type Plugin } from 'esbuild';
import { checkLimit } from './limits.ts';
import { type ConfigScript, GIVEN, IMPORT_MARK, scriptOf } from './script.ts';

/** In the order in which esbuild tries them. */
const EXTENSIONS = ['.tsx', '.ts', '.jsx', '.js', '.css', '.json'];
const PLACE = {
  'import.meta.url': '__offloadUrl',
  'import.meta.filename': '__offloadFile',
  'import.meta.dirname': '__offloadDir',
  __filename: '__offloadFile',
  __dirname: '__offloadDir',
};
const SURROUNDINGS = {
  'import.meta': GIVEN.meta,
  process: GIVEN.process,
  'global.process': GIVEN.process,
  'globalThis.process': GIVEN.process,
};

/** Bundles the config with the project's files that it imports. Installed packages stay outside. */
export async function bundleConfig(file: string, reader: Reader): Promise<ConfigScript> {
  const { root } = reader;
  try {
    const { outputFiles, metafile } = await build({
      absWorkingDir: root,
      entryPoints: [`./${file}`],
      bundle: true,
      write: false,
      metafile: true,
      platform: 'node',
      format: 'esm',
      target: `node${process.versions.node}`,
      logLevel: 'silent',
      legalComments: 'none',
      define: { ...PLACE, ...SURROUNDINGS },
      banner: {
        js: `const require = ${GIVEN.process}.getBuiltinModule('module').createRequire(${JSON.stringify(join(root, file))});`,
      },
      plugins: [leavePackagesOutside(reader), tellFilesTheirPlace(reader)],
    });
    for (const path of Object.keys(metafile.inputs).filter((path) => reader.peek(path) === 'file'))
      noteNeighbours(path, reader);
    const code = outputFiles[0]?.text ?? '';
    checkLimit('configBytes', code.length, file);
    return scriptOf(code, file);
  } catch (error) {
    const [first] = (error as Partial<BuildFailure>).errors ?? [];
    if (!first) throw error;
    const { location } = first;
    throw new Problem(first.text, {
      where: location ? `${location.file}:${location.line}:${location.column + 1}` : file,
    });
  }
}

/** Notes the files that decide what an import of this path means. */
function noteNeighbours(path: string, reader: Reader): void {
  const stem = path.slice(0, -extname(path).length).replace(/\/index$/, '');
  reader.depend(path, ...EXTENSIONS.map((extension) => stem + extension));
  for (const folder of [dirname(path), '.']) reader.depend(join(folder, 'package.json'), join(folder, 'tsconfig.json'));
}

function outside(path: string, kind: ImportKind): { external: true; path: string } {
  return { external: true, path: kind === 'import-statement' ? IMPORT_MARK + path : path };
}

function leavePackagesOutside(reader: Reader): Plugin {
  return {
    name: 'packages',
    setup(bundle) {
      // Loading the real package for this one function would double the time of a no-op.
      bundle.onResolve({ filter: /^offload-build$/ }, ({ path }) => ({ path, namespace: 'self' }));
      bundle.onLoad({ filter: /./, namespace: 'self' }, () => ({
        contents: 'export const defineConfig = (config) => config;',
      }));

      // The copy that runs the build, which need not be installed in the project.
      bundle.onResolve({ filter: /^offload-build\/plugin$/ }, ({ path }) => ({ path, namespace: 'running' }));
      bundle.onLoad({ filter: /./, namespace: 'running' }, ({ path }) => ({
        contents: `module.exports = globalThis[Symbol.for(${JSON.stringify(path)})];`,
      }));

      // However the config comes by `process`, it gets the build's environment.
      bundle.onResolve({ filter: /^(?:node:)?process$/ }, () => ({ path: 'process', namespace: 'given' }));
      bundle.onLoad({ filter: /./, namespace: 'given' }, () => ({ contents: 'module.exports = process;' }));

      // If the import fails, a watch must know where its file would appear.
      bundle.onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
        const stem = relative(reader.root, join(resolveDir, path));
        reader.depend(stem, ...EXTENSIONS.map((extension) => stem + extension));
        return undefined;
      });

      bundle.onResolve({ filter: /^[^./]/ }, async ({ path, pluginData, kind, resolveDir, importer }) => {
        if (pluginData) return undefined;
        if (isBuiltin(path)) return outside(path, kind);
        const found = await bundle.resolve(path, { kind, resolveDir, importer, pluginData: true });
        if (found.external) return outside(found.path, kind);
        if (!found.path.includes('/node_modules/')) return undefined;
        // A package manager may point the name at another folder.
        reader.depend(found.path, `node_modules/${/^(?:@[^/]+\/)?[^/]+/.exec(path)?.[0]}/package.json`);
        return outside(kind === 'require-call' ? found.path : pathToFileURL(found.path).href, kind);
      });
    },
  };
}

/** Keeps `import.meta.url` and its kin true to the file that they are written in. */
function tellFilesTheirPlace(reader: Reader): Plugin {
  return {
    name: 'place',
    setup(bundle) {
      bundle.onLoad({ filter: /\.[cm]?[jt]s$/, namespace: 'file' }, ({ path }) => {
        const [file, folder, url] = [path, dirname(path), pathToFileURL(path).href].map((value) =>
          JSON.stringify(value),
        );
        const text = (reader.text(relative(reader.root, path)) ?? '').replace(/^#!.*/, '');
        const loader: Loader = path.endsWith('ts') ? 'ts' : 'js';
        const contents =
          text.search(/import\.meta\.|__(?:file|dir)name/) < 0
            ? text
            : `const __offloadFile = ${file}, __offloadDir = ${folder}, __offloadUrl = ${url}; ${text}`;
        return { contents, loader };
      });
    },
  };
}
