import { existsSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { kernel, main, PRELUDE, TINY, tinyConfig } from './sources.ts';

const ARCHS = ['gfx906', 'gfx90a', 'gfx1030'];
const HEADERS = ['src/n.h', 'first/n.h', 'first/optional.h', 'include/device.h', 'include/n.h', 'first/stdint.h'];
const value = fc.integer({ min: 1, max: 4 });

/** A change that a user could make. Values come from a small range, so that earlier states come back. */
export const edit = fc.oneof(
  fc.record({ source: fc.constantFrom('a', 'b'), device: value, host: value }),
  fc.record({ header: fc.constantFrom(...HEADERS), value: fc.option(value, { freq: 3 }) }),
  fc.record({ header: fc.constantFrom(...HEADERS), value }),
  fc.record({ flags: fc.subarray(['-O1', '-DEXTRA=1', '-g', '-ffast-math']) }),
  fc.record({ archs: fc.shuffledSubarray(ARCHS, { minLength: 1, maxLength: 2 }) }),
  fc.record({ rdc: fc.boolean() }),
);

function source(name, device, host) {
  const top = `#include "n.h"
#if __has_include(<optional.h>)
#define OPTIONAL 100
#else
#define OPTIONAL 0
#endif
#ifdef __gfx90a__
#include <device.h>
#else
#define DEVICE 0
#endif
#ifndef EXTRA
#define EXTRA 0
#endif`;
  return `#include <stdint.h>\n${kernel(name, `N + OPTIONAL + DEVICE + EXTRA + ${device}`, top)}int ${name}Host() { return ${host}; }\n`;
}

/** Sets up a small project, and gives the function that applies an edit to it. */
export function editor(box) {
  const settings = { flags: [], archs: ['gfx90a'], rdc: false };
  function apply(change) {
    if (change.source) box.write({ [`src/${change.source}.hip`]: source(change.source, change.device, change.host) });
    else if (change.header) {
      const { header, value } = change;
      const macro = header.includes('device') ? 'DEVICE' : 'N';
      const text = header.includes('stdint')
        ? `#include_next <stdint.h>\n#undef EXTRA\n#define EXTRA ${value}\n`
        : `#define ${macro} ${value ?? 9}\n`;
      if (value === null && !header.startsWith('include/')) rmSync(box.path(header), { force: true });
      else box.write({ [header]: text });
    } else Object.assign(settings, change);
    const { archs, rdc, flags } = settings;
    box.configure(
      tinyConfig({ archs, includes: ['first', 'include'], flags: { hip: [...TINY, ...flags] }, app: { rdc } }),
    );
  }
  box.write({ 'include/gpu.h': PRELUDE, 'src/main.cpp': main('a', 'b') });
  for (const header of ['include/n.h', 'include/device.h']) apply({ header, value: 1 });
  for (const name of ['a', 'b']) apply({ source: name, device: 1, host: 1 });
  return apply;
}

/** The files of the cache and of the build state, the most recently used first. */
export function storedFiles(box, { newest } = {}) {
  return [box.cache, box.path('build/.offload')]
    .filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true })
        .sort()
        .map((name) => join(folder, name)),
    )
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .map((path) => [path, statSync(path).mtimeMs])
    .sort((a, b) => b[1] - a[1])
    .map(([path]) => path)
    .slice(0, newest);
}

export const DAMAGE = {
  'a flipped bit': (path, where = 0.5) => {
    const bytes = readFileSync(path);
    bytes[Math.floor(bytes.length * where)] ^= 1;
    writeFileSync(path, bytes);
  },
  'a cut': (path, where = 0.5) => truncateSync(path, Math.floor(statSync(path).size * where)),
  'a missing file': (path) => rmSync(path),
};

/** Kills a build, and it alone, once it has printed this many events. True if it had not ended by then. */
export async function killAfter(box, events) {
  const { child, until, done } = box.startOffload(['build', '--json']);
  await until(({ stdout }) => stdout.split('\n').length > events).catch(() => {});
  child.kill('SIGKILL');
  return (await done).signal === 'SIGKILL';
}
