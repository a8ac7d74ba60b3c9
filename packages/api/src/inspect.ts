import { existsSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { findClangs, type Inspector, inPrivateFolder, type Kernel } from '@offload/clang';
import { compareArchs, findProgram, Problem, type Reader } from '@offload/core';
import { inspectCuda } from '@offload/plugin-cuda';
import { inspectHip } from '@offload/plugin-hip';
import { type Env, withReader } from './machine.ts';

export interface Inspection {
  /** The bytes of device code for each arch and format, added up over the file's sources. */
  archs: { arch: string; format: string; bytes: number }[];
  kernels: Kernel[];
  /** What to install to be told more. */
  missing: string[];
}

const LARGEST_FILE = 2 ** 31 - 1;
const NAMES_AT_ONCE = 200;

export function inspect(path: string, env: Env): Promise<Inspection> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile())
    throw new Problem(`${path} is not a file`, { fix: 'Name an executable, a library, an object or a fat binary.' });
  if (stats.size > LARGEST_FILE)
    throw new Problem(`${path} is larger than the limit of 2 GiB`, {
      fix: 'Inspect its objects or libraries instead.',
    });
  const file = readFileSync(path);

  return withReader(process.cwd(), env, async (reader) => {
    const inspector = await inspectorFor(env, reader);
    const findings = [await inspectHip(file, inspector), await inspectCuda(file, inspector, env)];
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
      missing: findings.flatMap(({ missing }) => missing ?? []),
    };
  });
}

async function inspectorFor(env: Env, reader: Reader): Promise<Inspector> {
  const clangs = await findClangs([`${env.ROCM_PATH ?? '/opt/rocm'}/llvm/bin`], env, reader);
  const llvm = clangs.map((clang) => dirname(realpathSync(clang)));
  return {
    findTool: (name, folders = llvm) => findProgram(name, [...folders, env.PATH].join(':'), reader),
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
