import { digestOf } from '@offload/plugin';

const [SYMBOL_TABLE, RELOCATIONS] = [2, 4];
const FUNCTION = 2;
const SYMBOL_BYTES = 24;
const RELOCATION_BYTES = 24;

interface Section {
  type: number;
  bytes: Buffer;
  link: number;
  info: number;
}

interface ElfSymbol {
  name: string;
  isFunction: boolean;
  section: number;
  value: number;
  size: number;
}

/** Digests of what a kernel runs, callees included, and of the descriptor that gives it its registers and memory. */
export interface KernelCode {
  code: string;
  descriptor: string;
}

/** The kernels of a relocatable AMD object, by symbol. The digests don't depend on where anything lies. */
export function kernelsIn(object: Buffer): Map<string, KernelCode> {
  const sections = sectionsOf(object);
  const symbols = symbolsOf(sections);
  const functions = new Map(symbols.flatMap((one) => (one.isFunction ? [[`${one.section} ${one.value}`, one]] : [])));
  const targets = relocationTargets(sections, symbols);
  const bytesOf = ({ section, value, size }: ElfSymbol): Buffer =>
    Buffer.from(sections[section]?.bytes.subarray(value, value + size) ?? []);

  const digests = new Map<ElfSymbol, string>();
  const codeOf = (symbol: ElfSymbol): string => {
    const known = digests.get(symbol);
    if (known !== undefined) return known;
    // A long branch may lead to the function's own start.
    digests.set(symbol, '');
    const code = bytesOf(symbol);
    const callees: string[] = [];
    // An address is the program counter plus two literals, which the assembler fills in for a target in the same section.
    for (let at = 4; at + 12 <= code.length; at += 4) {
      if (!addsLiteral(code.readUInt32LE(at - 4))) continue;
      const place = symbol.value + at;
      const target =
        targets.get(`${symbol.section} ${place}`) ?? `${symbol.section} ${place + code.readInt32LE(at) - 4}`;
      const callee = functions.get(target);
      if (!callee) continue;
      callees.push(codeOf(callee));
      code.fill(0, at, at + 4).fill(0, at + 8, at + 12);
    }
    digests.set(symbol, digestOf([digestOf(code), ...callees].join()));
    return codeOf(symbol);
  };

  const named = new Map(symbols.map((symbol) => [symbol.name, symbol]));
  const kernels = new Map<string, KernelCode>();
  for (const symbol of functions.values()) {
    const descriptor = named.get(`${symbol.name}.kd`);
    if (descriptor) kernels.set(symbol.name, { code: codeOf(symbol), descriptor: digestOf(bytesOf(descriptor)) });
  }
  return kernels;
}

/** `s_add_u32 sN, sN, LITERAL` */
function addsLiteral(word: number): boolean {
  return word >>> 23 === 0x100 && ((word >>> 8) & 0xff) === 0xff;
}

function sectionsOf(object: Buffer): Section[] {
  const table = object.readUIntLE(0x28, 6);
  return Array.from({ length: object.readUInt16LE(0x3c) }, (_, index) => {
    const header = object.subarray(table + 64 * index);
    const offset = header.readUIntLE(0x18, 6);
    const bytes = object.subarray(offset, offset + header.readUIntLE(0x20, 6));
    return { type: header.readUInt32LE(4), bytes, link: header.readUInt32LE(0x28), info: header.readUInt32LE(0x2c) };
  });
}

function entriesOf({ bytes }: Section, size: number): Buffer[] {
  return Array.from({ length: bytes.length / size }, (_, index) => bytes.subarray(index * size));
}

function symbolsOf(sections: readonly Section[]): ElfSymbol[] {
  const table = sections.find(({ type }) => type === SYMBOL_TABLE);
  const names = table && sections[table.link]?.bytes;
  if (!table || !names) return [];
  return entriesOf(table, SYMBOL_BYTES).map((entry) => ({
    name: names.toString('latin1', entry.readUInt32LE(0), names.indexOf(0, entry.readUInt32LE(0))),
    isFunction: (entry.readUInt8(4) & 0xf) === FUNCTION,
    section: entry.readUInt16LE(6),
    value: entry.readUIntLE(8, 6),
    size: entry.readUIntLE(16, 6),
  }));
}

/** From each place that the linker fills in, to the place that it would name as the lower half of an address. */
function relocationTargets(sections: readonly Section[], symbols: readonly ElfSymbol[]): Map<string, string> {
  const targets = new Map<string, string>();
  for (const section of sections.filter(({ type }) => type === RELOCATIONS)) {
    for (const entry of entriesOf(section, RELOCATION_BYTES)) {
      const symbol = symbols[entry.readUInt32LE(12)];
      const target = symbol && `${symbol.section} ${symbol.value + entry.readIntLE(16, 6) - 4}`;
      if (target) targets.set(`${section.info} ${entry.readUIntLE(0, 6)}`, target);
    }
  }
  return targets;
}
