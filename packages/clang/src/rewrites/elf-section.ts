import { readFileSync, writeFileSync } from 'node:fs';

const NO_BITS = 8;

/** Where the fields that we need lie, in the file's header and in a section's. */
const LAYOUTS = {
  32: { word: 4, table: 0x20, entrySize: 0x2e, count: 0x30, offset: 0x10, size: 0x14, alignment: 0x20, entryBytes: 40 },
  64: { word: 8, table: 0x28, entrySize: 0x3a, count: 0x3c, offset: 0x18, size: 0x20, alignment: 0x30, entryBytes: 64 },
};

/**
 * Gives the object that clang would have written had a section held `content` in place of `placeholder`: what follows
 * it moves, each section to its alignment. `llvm-objcopy --update-section` comes close, but misplaces empty sections.
 * Gives nothing for an object that is not laid out that way.
 */
function replaceSection(object: Buffer, placeholder: Buffer, content: Uint8Array): Buffer | undefined {
  const layout = LAYOUTS[object[4] === 1 ? 32 : 64];
  const little = object[5] === 1;
  // Six bytes of a word are as many as Node reads into a number, and more than any object needs.
  const span = (at: number, bytes: number): [number, number] => (bytes < 8 ? [at, bytes] : [little ? at : at + 2, 6]);
  const read = (at: number, bytes = layout.word): number =>
    at + bytes <= object.length ? object[little ? 'readUIntLE' : 'readUIntBE'](...span(at, bytes)) : Number.NaN;

  const table = read(layout.table);
  const entrySize = read(layout.entrySize, 2);
  // With very many sections, the first entry holds the count.
  const count = read(layout.count, 2) || read(table + layout.size);
  if (entrySize !== layout.entryBytes || !(count > 0 && table + count * entrySize <= object.length)) return undefined;
  const sections = Array.from({ length: count - 1 }, (_, index) => {
    const entry = (index + 1) * entrySize;
    const offset = read(table + entry + layout.offset);
    const size = read(table + entry + 4, 4) === NO_BITS ? 0 : read(table + entry + layout.size);
    return {
      entry,
      offset,
      alignment: read(table + entry + layout.alignment) || 1,
      bytes: object.subarray(offset, offset + size),
    };
  });
  sections.sort((a, b) => a.offset - b.offset || Math.sign(a.bytes.length) - Math.sign(b.bytes.length));

  const index = sections.findIndex(({ bytes }) => bytes.subarray(0, placeholder.length).equals(placeholder));
  const replaced = sections[index];
  // A source without kernels embeds nothing.
  if (!replaced) return object;
  // Older versions end the section with a NUL.
  const filled = Buffer.concat([content, replaced.bytes.subarray(placeholder.length)]);

  const align = (position: number, alignment: number): number => Math.ceil(position / alignment) * alignment;
  const following = sections.slice(index);
  // Only sections that lie end to end can be moved, and then no field can make the result huge.
  let end = replaced.offset;
  for (const { offset, alignment, bytes } of following) {
    if (offset !== align(end, alignment)) return undefined;
    end = offset + bytes.length;
  }
  if (table !== align(end, layout.word) || replaced.offset < layout.count) return undefined;

  end = replaced.offset;
  const moved = following.map((section) => {
    const bytes = section === replaced ? filled : section.bytes;
    const offset = align(end, section.alignment);
    end = offset + bytes.length;
    return { entry: section.entry, offset, bytes };
  });
  const newTable = align(end, layout.word);

  const result = Buffer.alloc(newTable + object.length - table);
  const write = (at: number, value: number): number =>
    result[little ? 'writeUIntLE' : 'writeUIntBE'](value, ...span(at, layout.word));
  object.copy(result, 0, 0, replaced.offset);
  object.copy(result, newTable, table);
  write(layout.table, newTable);
  write(newTable + replaced.entry + layout.size, filled.length);
  for (const { entry, offset, bytes } of moved) {
    result.set(bytes, offset);
    write(newTable + entry + layout.offset, offset);
  }
  return result;
}

/** The same, as a job: `OBJECT PLACEHOLDER CONTENT OUTPUT`. It declines an object whose layout it can't reproduce. */
export function replaceSectionInFile([
  objectPath = '',
  placeholderPath = '',
  content = '',
  output = '',
]: readonly string[]): string | undefined {
  const [object, placeholder] = [readFileSync(objectPath), readFileSync(placeholderPath)];
  const result = replaceSection(object, placeholder, readFileSync(content));
  if (!result || result.includes(placeholder) || !replaceSection(object, placeholder, placeholder)?.equals(object))
    return 'an unknown layout';
  writeFileSync(output, result);
  return undefined;
}
