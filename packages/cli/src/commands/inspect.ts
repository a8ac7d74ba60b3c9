import { compareArchs, type Inspection, inspect, Problem } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { styleFor } from '../style.ts';
import { columns, printable, size } from '../wording.ts';

export const inspectCommand: Subcommand = {
  usage: 'FILE',
  summary: 'List the archs and kernels in a built file',
  options: { json: { help: 'Print the result as JSON' }, config: { value: 'FILE', help: "Use this config's plugins" } },
  examples: ['offload inspect build/release/app'],
  async run({ words: [path, extra], has, value }) {
    if (path === undefined || extra !== undefined)
      throw new Problem('offload inspect takes one file', { fix: 'For example: offload inspect build/release/app' });
    const inspection = await inspect(path, process.env, value('config'));
    process.stdout.write(has('json') ? `${JSON.stringify(inspection)}\n` : describe(path, inspection));
    return 0;
  },
};

function describe(path: string, { archs, kernels, missing }: Inspection): string {
  const style = styleFor(process.stdout);
  const names = [...new Set(kernels.map((kernel) => kernel.name))];
  const sections = names.map((name) => {
    const rows = kernels
      .filter((kernel) => kernel.name === name)
      .sort((a, b) => compareArchs(a.arch, b.arch))
      .map(({ arch, registers, sharedBytes, scratchBytes, spills }) => [
        arch,
        `${registers} registers`,
        `${size(sharedBytes)} shared`,
        `${size(scratchBytes)} scratch`,
        spills === undefined ? '' : `${spills} spills`,
      ]);
    return `${style.bold(printable(name))}\n${columns(rows)}`;
  });
  const table = columns(archs.map(({ arch, format, bytes }) => [printable(arch), format, size(bytes)]));
  const head =
    archs.length > 0 || missing.length > 0
      ? `${style.bold(printable(path))}\n${table}`
      : `${printable(path)} holds no device code\n`;
  return [head, ...sections, ...missing.map((advice) => `${advice}\n`)].join('\n');
}
