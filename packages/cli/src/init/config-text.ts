import { isDeepStrictEqual } from 'node:util';
import type { Draft } from './draft.ts';

const WIDTH = 120;
const SHARED_KEYS = ['includes', 'defines', 'flags'] as const;

/** A draft as offload.config.ts. Settings that all of several targets have are written once. */
export function configText({ targets, compilers }: Draft, archs: readonly string[]): string {
  const [first, ...others] = Object.values(targets);
  const keys = SHARED_KEYS.filter(
    (key) => others.length > 0 && others.every((other) => isDeepStrictEqual(other[key], first?.[key])),
  );
  const unset = Object.fromEntries(keys.map((key) => [key, undefined]));
  const config = {
    archs,
    compilers,
    ...Object.fromEntries(keys.map((key) => [key, first?.[key]])),
    targets: Object.fromEntries(Object.entries(targets).map(([name, target]) => [name, { ...target, ...unset }])),
  };
  return `import { defineConfig } from 'offload-build';\n\nexport default defineConfig(${asCode(config, 0, 0)});\n`;
}

function isEmpty(value: unknown): boolean {
  return value === undefined || (value instanceof Object && Object.values(value).every(isEmpty));
}

/** The config, its `targets` and each target get a line for each key. So does whatever is too long for one. */
function asCode(value: unknown, depth: number, column: number, isTall = depth === 0): string {
  if (typeof value === 'string')
    return `'${JSON.stringify(value)
      .slice(1, -1)
      .replace(/\\.|'/g, (text) => (text === '\\"' ? '"' : text === "'" ? "\\'" : text))}'`;
  if (!(value instanceof Object)) return String(value);
  const indent = '  '.repeat(depth + 1);
  const items = Array.isArray(value)
    ? value.map((item) => asCode(item, depth + 1, indent.length))
    : Object.entries(value).flatMap(([key, item]) => {
        const label = `${/^[a-z_]\w*$/i.test(key) ? key : asCode(key, 0, 0)}: `;
        const below = isTall && (depth === 0 ? key === 'targets' : depth === 1);
        return isEmpty(item) ? [] : label + asCode(item, depth + 1, indent.length + label.length, below);
      });
  const [open, close, pad] = Array.isArray(value) ? ['[', ']', ''] : ['{', '}', ' '];
  const line = open + pad + items.join(', ') + pad + close;
  if (!isTall && column + line.length < WIDTH && !line.includes('\n')) return line;
  return `${open}\n${items.map((item) => `${indent}${item},\n`).join('')}${indent.slice(2)}${close}`;
}
