import { readFileSync, writeFileSync } from 'node:fs';

const [input, symbol, output] = process.argv.slice(2);
const bytes = readFileSync(input)
  .join(',')
  .replace(/(?:\d+,){32}/g, '$&\n');
writeFileSync(
  output,
  `#pragma once\n__attribute__((aligned(4096))) static const unsigned char ${symbol}[] = {\n${bytes}\n};\n`,
);
