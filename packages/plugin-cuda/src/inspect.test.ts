import { expect, test } from 'vitest';
import { described, fuzzContainer, NO_TOOLS } from '../../../test/support/containers.ts';
import { workshop } from '../../../test/support/fuzz.ts';
import { cudaTest } from '../../../test/support/index.ts';
import { inspectCuda } from './inspect.ts';

const { make, read, write } = workshop();
const imagesIn = async (file) => (await inspectCuda(file, NO_TOOLS)).images;

cudaTest('a fat binary gives the images that went in, and whole ones or none when damaged', async () => {
  const bin = `${process.env.CUDA_PATH ?? '/usr/local/cuda'}/bin`;
  write('k.ptx', '.version 8.0\n.target sm_80\n.address_size 64\n');
  make(`${bin}/ptxas`, '-arch=sm_80', 'k.ptx', '-o', 'k.cubin');
  const images = ['--image3=kind=elf,sm=80,file=k.cubin', '--image3=kind=ptx,sm=80,file=k.ptx'];
  make(`${bin}/fatbinary`, '-64', '--create', 'k.fatbin', ...images);

  const found = await imagesIn(Buffer.concat([Buffer.from('before'), read('k.fatbin'), Buffer.from('after')]));
  expect(found.map(({ arch, format }) => `${arch} ${format}`).sort()).toEqual(['compute_80 PTX', 'sm_80 cubin']);
  expect(found.find(({ format }) => format === 'cubin').bytes.indexOf(read('k.cubin'))).toBe(0);
  await fuzzContainer(read('k.fatbin'), imagesIn);
});

test("the new driver's package does too", async () => {
  write('code', '\x7fELF and more');
  make('clang-offload-packager-19', '-o', 'out', '--image=file=code,triple=nvptx64-nvidia-cuda,arch=sm_90a,kind=cuda');
  expect(described(await imagesIn(read('out')))).toEqual(['sm_90a cubin \x7fELF and more']);
  await fuzzContainer(read('out'), imagesIn);
});
