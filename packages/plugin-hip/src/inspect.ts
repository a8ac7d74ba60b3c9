import {
  AMD_SPIRV_TRIPLE,
  AMD_TRIPLE,
  asBuffer,
  field,
  formatOf,
  inspectBitcode,
  offsetsOf,
  stretch,
  unlinkedImages,
} from '@offload/cc';
import type { Findings, Image, Inspector, Kernel } from '@offload/plugin';

const BUNDLE = '__CLANG_OFFLOAD_BUNDLE__';
const COMPRESSED = 'CCOB';
const CODE_OBJECT = 'code object';
const TRIPLES = new RegExp(`${AMD_TRIPLE.source}|^${AMD_SPIRV_TRIPLE}`);
const LLVM = "LLVM's tools (on Debian: apt install llvm-19 clang-tools-19)";

const archIn = (target: string): string | undefined => /amdhsa-\w*-?(gfx[\w:+-]*|amdgcnspirv)$/.exec(target)?.[1];

export async function inspectHip(file: Buffer, inspector: Inspector): Promise<Findings> {
  const bitcode = await inspectBitcode(file, TRIPLES, inspector);
  if (bitcode) return bitcode;
  const compressed = compressedBundles(file);
  const bundler = inspector.findTool('clang-offload-bundler');
  const readelf = inspector.findTool('llvm-readelf');
  const images = [...bundledImages(file), ...unlinkedImages(file, TRIPLES, CODE_OBJECT), ...relocatableImages(file)];
  if (bundler) for (const bundle of compressed) images.push(...(await unbundle(bundle, bundler, inspector)));

  const linked = images.filter(({ format }) => format === CODE_OBJECT);
  const notes = readelf
    ? await Promise.all(linked.map(({ bytes }) => inspector.run(readelf, bytes, (path) => ['--notes', path])))
    : [];
  const kernels = notes.flatMap(({ stdout }, index) => kernelsIn(stdout, linked[index]?.arch ?? ''));
  if (compressed.length > 0 && !bundler)
    return { images, kernels, missing: `To look into compressed bundles, install ${LLVM}.` };
  return {
    images,
    kernels,
    missing: linked.length > 0 && !readelf ? `To list the kernels, install ${LLVM}.` : undefined,
  };
}

function bundledImages(file: Buffer): Image[] {
  const images: Image[] = [];
  for (const start of offsetsOf(file, BUNDLE)) {
    const count = field(file, start + BUNDLE.length, 8);
    for (let index = 0, at = start + BUNDLE.length + 8; index < count && count < 1024; index++) {
      const [offset = 0, size = 0, length = 0] = [0, 8, 16].map((skip) => field(file, at + skip, 8));
      const arch = length < 256 ? archIn(file.toString('latin1', at + 24, at + 24 + length)) : undefined;
      const bytes = stretch(file, start + offset, size);
      if (arch && bytes) images.push({ arch, format: formatOf(bytes, CODE_OBJECT), bytes });
      at += 24 + length;
    }
  }
  return images;
}

/** The old driver keeps relocatable code in sections that are named for their target. */
function relocatableImages(file: Buffer): Image[] {
  return [...offsetsOf(file, '\x7fELF\x02\x01')].flatMap((start) => {
    const table = start + field(file, start + 0x28, 8);
    const header = (index: number, at: number, bytes = 8): number => field(file, table + 64 * index + at, bytes);
    const names = start + header(field(file, start + 0x3e, 2), 0x18);
    const count = field(file, start + 0x3c, 2);
    if (Number.isNaN(names) || !stretch(file, table, 64 * count)) return [];
    return Array.from({ length: count }).flatMap((_, index) => {
      const from = names + header(index, 0, 4);
      const name = file.toString('latin1', from, from + 256).split('\0', 1)[0] ?? '';
      const arch = name.startsWith(BUNDLE) ? archIn(name) : undefined;
      const bytes = stretch(file, start + header(index, 0x18), header(index, 0x20));
      return arch && bytes ? { arch, format: 'bitcode', bytes } : [];
    });
  });
}

function compressedBundles(file: Buffer): Buffer[] {
  return [...offsetsOf(file, COMPRESSED)].flatMap((start) => {
    const version = field(file, start + 4, 2);
    const size = field(file, start + 8, version === 2 ? 4 : 8);
    const bundle = stretch(file, start, size);
    return (version === 2 || version === 3) && bundle ? [bundle] : [];
  });
}

async function unbundle(bundle: Buffer, bundler: string, inspector: Inspector): Promise<Image[]> {
  const { stdout } = await inspector.run(bundler, bundle, (path) => ['-type=o', '-list', `-input=${path}`]);
  const images: Image[] = [];
  for (const target of stdout.split('\n')) {
    const arch = archIn(target);
    const args = (path: string): string[] => [
      '-type=o',
      '-unbundle',
      `-targets=${target}`,
      `-input=${path}`,
      `-output=${path}.out`,
    ];
    const bytes = arch && (await inspector.run(bundler, bundle, args)).output;
    if (bytes) images.push({ arch, format: formatOf(asBuffer(bytes), CODE_OBJECT), bytes });
  }
  return images;
}

/** The notes are YAML, in which each kernel is an item of the outermost list, with its own keys four columns in. */
function kernelsIn(notes: string, arch: string): Kernel[] {
  return notes.split(/^ {2}- /m).flatMap((item) => {
    const value = (key: string): string | undefined => new RegExp(`^(?: {4})?\\.${key}: +(.*)$`, 'm').exec(item)?.[1];
    const number = (key: string): number => Number(value(key) ?? 0);
    const name = value('name');
    if (!name) return [];
    return {
      arch,
      name,
      registers: `${number('vgpr_count')} vector, ${number('sgpr_count')} scalar`,
      sharedBytes: number('group_segment_fixed_size'),
      scratchBytes: number('private_segment_fixed_size'),
      spills: number('vgpr_spill_count') + number('sgpr_spill_count'),
    };
  });
}
