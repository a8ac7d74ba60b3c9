import { homedir } from 'node:os';
import { type Installed, install, Problem } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { interruption } from '../interrupt.ts';
import { printable } from '../wording.ts';
import { BUILD_OPTIONS, buildOptionsFrom, EXIT_STATUS, reporterFor } from './build.ts';

export const installCommand: Subcommand = {
  usage: '[targets]',
  summary: 'Build, and copy programs, libraries and headers to a prefix',
  options: { prefix: { value: 'DIR', help: 'Gets bin/, lib/ and include/, below any $DESTDIR' }, ...BUILD_OPTIONS },
  examples: ['offload install --prefix ~/.local', 'DESTDIR=stage offload install --prefix /usr'],
  async run(args) {
    // A shell leaves the tilde of `--prefix=~/x` alone.
    const prefix = args.value('prefix')?.replace(/^~(?=\/|$)/, homedir);
    if (!prefix)
      throw new Problem('offload install needs a prefix', { fix: 'For example: offload install --prefix ~/.local' });
    const report = await reporterFor(args);
    const files: Installed[] = [];
    const describe = (file: Installed): string =>
      args.has('json') ? JSON.stringify(file) : `${file.changed ? 'installed' : 'unchanged'} ${printable(file.path)}`;
    const { status } = await install({
      ...buildOptionsFrom(args),
      prefix,
      signal: interruption().signal,
      onEvent: report,
      onInstalled: (file) => files.push(file),
    });
    // After the summary, which takes the progress off the screen.
    for (const file of files) process.stdout.write(`${describe(file)}\n`);
    return EXIT_STATUS[status];
  },
};
