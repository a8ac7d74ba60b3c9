// Reads linked AMD code through LLVM's disassembler, and so shares nothing with the product's own comparison.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const BUNDLE = '__CLANG_OFFLOAD_BUNDLE__';
/** String literals are numbered within their module. */
const STRING = /^(?:\.str|offload\.unnamed)/;
const LISTER = `#include <amd_comgr.h>
#include <stdio.h>
static char bytes[1 << 24];
#define TRY(call) if (amd_comgr_##call) return puts(#call), 1
int main(int count, char **arguments) {
  size_t size = fread(bytes, 1, sizeof bytes, fopen(arguments[1], "rb")), kernels;
  amd_comgr_data_t data;
  amd_comgr_metadata_node_t root, list, kernel, name;
  TRY(create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data));
  TRY(set_data(data, size, bytes));
  TRY(get_data_metadata(data, &root));
  TRY(metadata_lookup(root, "amdhsa.kernels", &list));
  TRY(get_metadata_list_size(list, &kernels));
  for (size_t index = 0; index < kernels; index++) {
    TRY(index_list_metadata(list, index, &kernel));
    TRY(metadata_lookup(kernel, ".name", &name));
    TRY(get_metadata_string(name, &size, NULL));
    TRY(get_metadata_string(name, &size, bytes));
    puts(bytes);
  }
}
`;

/** Takes the code object out of a host object that was built for one arch, and gives its path. */
export function extractCodeObject(box, object) {
  const file = readFileSync(box.path(object));
  const start = file.indexOf(BUNDLE);
  const field = (at) => Number(file.readBigUInt64LE(start + at));
  const second = BUNDLE.length + 32 + field(BUNDLE.length + 24);
  const path = join(box.home, `${box.digest(object)}.co`);
  writeFileSync(path, file.subarray(start + field(second), start + field(second) + field(second + 8)));
  return path;
}

/** The kernels that ROCm's own reader finds, as the runtime would. */
export async function kernelsByComgr(box, codeObject) {
  const lister = join(box.home, 'list-kernels');
  await box.output(['gcc', '-x', 'c', '-', '-o', lister, '-lamd_comgr'], { input: LISTER });
  return (await box.output([lister, codeObject])).split('\n').sort();
}

/**
 * Each kernel's instructions with their lines, its descriptor and metadata, and each variable's copies. An address in the code is replaced by
 * what lies there: a callee's instructions, a variable's name, or a string.
 */
export async function readCodeObject(box, path) {
  const file = readFileSync(path);
  const [listing, tables] = await Promise.all([
    box.output(['llvm-objdump-22', '-d', '--line-numbers', path]),
    box.output(['llvm-readelf-22', '-SsW', '--notes', path]),
  ]);
  const hex = (text) => Number.parseInt(text, 16);
  const sections = [...tables.matchAll(/PROGBITS +(\w{16}) (\w+) (\w+)/g)].map((match) => match.slice(1).map(hex));
  const bytesAt = (address, size) => {
    const [start, offset] =
      sections.find(([start, , length]) => start > 0 && address >= start && address < start + length) ?? [];
    return file.subarray(offset + address - start, offset + address - start + size);
  };
  const symbols = [...tables.split("'.symtab'")[1].matchAll(/: (\w{16}) +(\d+) (FUNC|OBJECT) +\w+ +\w+ +\d+ (\S+)/g)]
    .map(([, address, size, type, name]) => ({ address: hex(address), size: Number(size), type, name }))
    .filter(({ type, name }) => type === 'FUNC' || !STRING.test(name));
  let line = '';
  const instructions = [...listing.matchAll(/^; (.*:\d+)$|^\t(.*?) *\/\/ (\w+):/gm)].flatMap(([, place, text, at]) => {
    line = place ?? line;
    return place ? [] : { text: `${line} ${text}`, at: hex(at), readsCounter: text.startsWith('s_getpc') };
  });

  function describe(address) {
    const symbol = symbols.find((symbol) => address >= symbol.address && address < symbol.address + symbol.size);
    if (symbol?.type === 'FUNC' && address === symbol.address) return `{ ${codeOf(symbol).join('; ')} }`;
    return symbol ? `${symbol.name}+${address - symbol.address}` : bytesAt(address, 200).toString().split('\0')[0];
  }
  function codeOf({ address, size }) {
    const own = instructions.filter(({ at }) => at >= address && at < address + size);
    return own.map(({ text, at }, index) => {
      if (own[index - 2]?.readsCounter) return text.replace(/\S+$/, 'HIGH');
      if (!own[index - 1]?.readsCounter) return text;
      return text.replace(/\S+$/, (offset) => describe(at + (Number(/0x\w+/.exec(offset)) | 0)));
    });
  }

  const notes = tables
    .split(/^ {2}- (?=\.a)/m)
    .slice(1)
    .map((item) => item.split(/^amdhsa\./m)[0]);
  const kernels = {};
  for (const { name, address } of symbols.filter(({ name }) => name.endsWith('.kd'))) {
    const kernel = symbols.find((symbol) => `${symbol.name}.kd` === name);
    // Bytes 16 to 24 hold the distance to the code.
    const descriptor = Buffer.from(bytesAt(address, 64)).fill(0, 16, 24).toString('hex');
    kernels[kernel.name] = {
      code: codeOf(kernel),
      descriptor,
      notes: notes.find((item) => item.includes(` ${name}\n`)),
    };
  }
  const variables = symbols
    .filter(({ type, name }) => type === 'OBJECT' && !name.endsWith('.kd'))
    .map(({ name, size, address }) => `${name} ${size} ${bytesAt(address, size).toString('hex')}`);
  return { kernels, variables: variables.sort() };
}
