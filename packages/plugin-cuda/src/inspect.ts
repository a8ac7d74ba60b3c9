import { field, inspectBitcode, offsetsOf, stretch, unlinkedImages } from '@offload/cc';
import type { Findings, Image, Inspector, Kernel } from '@offload/plugin';

const FATBIN = Buffer.from([0x50, 0xed, 0x55, 0xba, 0x01, 0x00, 0x10, 0x00]);
const TRIPLES = /^nvptx/;
const FORMATS: Record<number, string> = { 1: 'PTX', 2: 'cubin' };
/** Set in an entry's flags for the likes of `sm_90a` and `sm_100f`. */
const SUFFIXES = [
  [0x100000, 'a'],
  [0x200000, 'f'],
] as const;

export async function inspectCuda(file: Buffer, inspector: Inspector): Promise<Findings> {
  const bitcode = await inspectBitcode(file, TRIPLES, inspector);
  if (bitcode) return bitcode;
  const fatbins = [...offsetsOf(file, FATBIN)].map((start) =>
    file.subarray(start, start + 16 + field(file, start + 8, 8)),
  );
  const unlinked = unlinkedImages(file, TRIPLES, 'cubin');
  const images = [...fatbins.flatMap(imagesIn), ...unlinked];
  if (images.length === 0) return { images, kernels: [] };

  const { env } = inspector;
  const toolkits = [env.CUDA_PATH, env.CUDA_HOME, '/usr/local/cuda', '/opt/cuda'];
  const cuobjdump = inspector.findTool(
    'cuobjdump',
    toolkits.flatMap((root) => (root ? `${root}/bin` : [])),
  );
  if (!cuobjdump)
    return {
      images,
      kernels: [],
      missing: "To list the kernels, install the CUDA toolkit's cuobjdump (package cuda-cuobjdump).",
    };
  const parts = [...fatbins.map((bytes) => ({ bytes, arch: '' })), ...unlinked];
  const usage = parts.map(async ({ bytes, arch }) =>
    kernelsIn((await inspector.run(cuobjdump, bytes, (path) => ['-res-usage', path])).stdout, arch),
  );
  return { images, kernels: (await Promise.all(usage)).flat() };
}

/** Only the container's table is read here, so that the archs can be listed without cuobjdump. */
function imagesIn(fatbin: Buffer): Image[] {
  const images: Image[] = [];
  for (let at = 16; field(fatbin, at + 4, 4) >= 48; ) {
    const format = FORMATS[field(fatbin, at, 2)];
    const start = at + field(fatbin, at + 4, 4);
    const suffix = SUFFIXES.find(([flag]) => field(fatbin, at + 40, 4) & flag)?.[1] ?? '';
    const arch = `${format === 'PTX' ? 'compute' : 'sm'}_${field(fatbin, at + 28, 4)}${suffix}`;
    const size = field(fatbin, at + 8, 8);
    const bytes = stretch(fatbin, start, size);
    if (format && bytes) images.push({ arch, format, bytes });
    at = start + size;
  }
  return images;
}

function kernelsIn(usage: string, knownArch: string): Kernel[] {
  return usage.split(/^Fatbin /m).flatMap((part) => {
    const arch = /^arch = (\w+)/m.exec(part)?.[1] ?? knownArch;
    return [...part.matchAll(/^ Function (.*):\n(.*)/gm)].map(([, name = '', line = '']) => {
      const number = (key: string): number => Number(new RegExp(`\\b${key}:(\\d+)`).exec(line)?.[1] ?? 0);
      return {
        arch,
        name,
        registers: String(number('REG')),
        sharedBytes: number('SHARED'),
        scratchBytes: number('STACK') + number('LOCAL'),
      };
    });
  });
}
