import fc from 'fast-check';
import { expect } from 'vitest';
import { MANY, mutated, withExtremeFields } from './fuzz.ts';

/** An inspection without tools, so that only our own parsers read the file. */
export const NO_TOOLS = { env: {}, findTool: () => undefined };

export const described = (images) =>
  images.map(({ arch, format, bytes }) => `${arch} ${format} ${Buffer.from(bytes).toString('latin1')}`);

/** Holds `imagesIn` to giving whole images or none, whatever has happened to a valid container. */
export async function fuzzContainer(sample, imagesIn) {
  const whole = described(await imagesIn(sample));
  for (let length = 0; length < sample.length; length++) {
    const found = described(await imagesIn(sample.subarray(0, length)));
    expect(whole, `cut to ${length} bytes`).toEqual(expect.arrayContaining(found));
  }
  const check = async (file) => {
    const isSound = ({ arch, bytes }) => /^[\w:+-]*$/.test(arch) && !/NaN/.test(arch) && bytes.length > 0;
    expect(described((await imagesIn(file)).filter((image) => !isSound(image)))).toEqual([]);
  };
  for (const file of withExtremeFields(sample)) await check(file);
  await fc.assert(fc.asyncProperty(mutated(sample), check), MANY);
}
