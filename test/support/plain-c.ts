import { sandbox } from './index.ts';

export const GCC = { c: 'gcc', cxx: 'g++' };

/** A program that prints an expression. */
export const printing = (expression, top = '', format = '%d') =>
  `int printf(const char *, ...);\n${top}\nint main(void) { printf("${format}\\n", ${expression}); }\n`;

/** A project without device code. `app` adds to its one program, which is made of `main.c`. */
export function plainProject(files = {}, { app = {}, targets = {}, ...config } = {}, options = {}) {
  const all = { app: { kind: 'executable', sources: ['main.c'], ...app }, ...targets };
  return sandbox({ 'offload.config.json': { compilers: GCC, ...config, targets: all }, ...files }, options);
}

export function reconfigure(box, change) {
  const config = JSON.parse(Buffer.from(box.read('offload.config.json'), 'latin1').toString());
  change(config);
  box.configure(config);
}

export async function runPathOf(box, path) {
  return /R(?:UN)?PATH.*\[(.*)\]/.exec(await box.output(['readelf', '-d', path]))?.[1].split(':') ?? [];
}
