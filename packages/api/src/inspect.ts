import { existsSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { inPrivateFolder } from '@offload/cc';
import { compareArchs, type Environment, findProgram, Problem, type Reader } from '@offload/core';
import type { Findings, Inspector, Kernel, Platform } from '@offload/plugin';
import { calling } from '@offload/project';
import { compilersOf, lookAround, platformsOf } from './surroundings.ts';

export interface Inspection {
  /** The bytes of device code for each arch and format, added up over the file's sources. */
  archs: { arch: string; format: string; bytes: number }[];
  kernels: Kernel[];
  /** What to install to be told more. */
  missing: string[];
}

const LARGEST_FILE = 2 ** 31 - 1;
const NAMES_AT_ONCE = 200;

export function inspect(path: string, env: Environment, config?: string): Promise<Inspection> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile())
    throw new Problem(`${path} is not a file`, { fix: 'Name an executable, a library, an object or a fat binary.' });
  if (stats.size > LARGEST_FILE)
    throw new Problem(`${path} is larger than the limit of 2 GiB`, {
      fix: 'Inspect its objects or libraries instead.',
    });
  const file = readFileSync(path);

  return lookAround({ config }, env, async ({ plugins, reader }) => {
    const platforms = platformsOf(plugins);
    const inspector = await inspectorFor(platforms, env, reader);
    const ask = async (platform: Platform): Promise<Findings | undefined> =>
      calling(`the toolchain "${platform.name}"`, () => platform.inspect?.(file, inspector));
    const findings = (await Promise.all(platforms.map(ask))).filter((found) => found !== undefined);
    const archs = new Map<string, Inspection['archs'][number]>();
    for (const { arch, format, bytes } of findings.flatMap(({ images }) => images)) {
      archs.set(arch + format, { arch, format, bytes: bytes.length + (archs.get(arch + format)?.bytes ?? 0) });
    }
    return {
      archs: [...archs.values()].sort((a, b) => compareArchs(a.arch, b.arch)),
      kernels: await demangled(
        findings.flatMap(({ kernels }) => kernels),
        inspector,
        reader,
      ),
      missing: [...new Set(findings.flatMap(({ missing }) => missing ?? []))],
    };
  });
}

async function inspectorFor(platforms: readonly Platform[], env: Environment, reader: Reader): Promise<Inspector> {
  const compilers = await Promise.all(platforms.map((platform) => compilersOf(platform, env, reader)));
  const beside = compilers.flat().flatMap((path) => (existsSync(path) ? dirname(realpathSync(path)) : []));
  return {
    env,
    findTool: (name, folders = beside) => findProgram(name, [...folders, env.PATH].join(':'), reader),
    run: (tool, bytes, args) =>
      inPrivateFolder(async (folder) => {
        const file = `${folder}/code`;
        writeFileSync(file, bytes);
        const { stdout } = await reader.run([tool, ...args(file)], { env: { PATH: env.PATH ?? '', TMPDIR: folder } });
        return { stdout, output: existsSync(`${file}.out`) ? readFileSync(`${file}.out`) : undefined };
      }),
  };
}

async function demangled(kernels: Kernel[], inspector: Inspector, reader: Reader): Promise<Kernel[]> {
  const tool = inspector.findTool('llvm-cxxfilt') ?? inspector.findTool('c++filt');
  const names = [...new Set(kernels.map(({ name }) => name))].filter((name) => /^_Z[\w.$]+$/.test(name));
  const plain = new Map<string, string | undefined>();
  for (let start = 0; tool && start < names.length; start += NAMES_AT_ONCE) {
    const batch = names.slice(start, start + NAMES_AT_ONCE);
    const lines = (await reader.run([tool, ...batch], { env: {} })).stdout.split('\n');
    for (const [index, name] of batch.entries()) plain.set(name, lines[index]);
  }
  return kernels.map((kernel) => ({ ...kernel, name: plain.get(kernel.name) || kernel.name }));
}
