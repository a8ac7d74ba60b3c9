import { describe, expect, test } from 'vitest';
import { described, fuzzContainer, NO_TOOLS } from '../../../test/support/containers.ts';
import { workshop } from '../../../test/support/fuzz.ts';
import { inspectHip } from './inspect.ts';

const { make, read, write } = workshop();
const CODE = { gfx906: 'BC\xc0\xde one', 'gfx90a:xnack+': 'BC\xc0\xde and another' };
const archs = Object.keys(CODE);
for (const arch of archs) write(arch, Buffer.from(CODE[arch], 'latin1'));
make('clang-19', '-c', '-xc', '/dev/null', '-o', 'host.o');

function bundled(host, ...flags) {
  const targets = ['host-x86_64-unknown-linux', ...archs.map((arch) => `hipv4-amdgcn-amd-amdhsa--${arch}`)];
  const inputs = [host, ...archs].map((name) => `-input=${name}`);
  make('clang-offload-bundler-19', '-type=o', `-targets=${targets}`, ...inputs, '-output=out', ...flags);
  return read('out');
}

function packaged() {
  const images = archs.map((arch) => `--image=file=${arch},triple=amdgcn-amd-amdhsa,arch=${arch},kind=hip`);
  make('clang-offload-packager-19', '-o', 'out', ...images);
  return read('out');
}

const imagesIn = async (file) => (await inspectHip(file, NO_TOOLS)).images;

describe.each([
  ['a bundle', bundled('/dev/null')],
  ["the old driver's relocatable object", bundled('host.o')],
  ["the new driver's package", packaged()],
])('%s', (_, sample) => {
  test('gives the images that went in, wherever it lies in a file', async () => {
    const found = await imagesIn(Buffer.concat([Buffer.from('before'), sample, Buffer.from('after')]));
    expect(described(found).sort()).toEqual(archs.map((arch) => `${arch} bitcode ${CODE[arch]}`));
  });

  test('gives whole images or none when damaged', () => fuzzContainer(sample, imagesIn));
});

test('a compressed bundle goes to the bundler whole, or not at all', async () => {
  const sample = bundled('/dev/null', '-compress');
  const handedOn = async (file) => {
    const images = [];
    const run = async (_, bytes) => {
      images.push({ arch: 'gfx', format: 'compressed', bytes });
      return { stdout: '' };
    };
    await inspectHip(file, { env: {}, findTool: (name) => name, run });
    return images;
  };
  expect((await handedOn(Buffer.concat([sample, Buffer.from('after')]))).map(({ bytes }) => bytes)).toEqual([sample]);
  await fuzzContainer(sample, handedOn);
});
