import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type BuildEvent, build } from '@offload/api';
import {
  CONFIG_NAMES,
  cacheFault,
  cacheStats,
  configFolder,
  examineMachine,
  examineRemote,
  type PlatformReport,
  version,
} from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { type Style, styleFor } from '../style.ts';
import { count, describeError, printable, size } from '../wording.ts';
import { EXIT_STATUS, PLACE_OPTIONS, placeFrom } from './build.ts';

export const doctorCommand: Subcommand = {
  summary: 'Check the compilers, the SDKs, the caches and the config',
  options: PLACE_OPTIONS,
  examples: ['offload doctor'],
  async run(args) {
    const { stdout } = process;
    // A copy, so that a config which sets a variable doesn't speak for the user.
    const env = { ...process.env };
    const style = styleFor(stdout);
    const place = placeFrom(args);
    const cwd = configFolder(place);
    stdout.write(`offload ${version} on Node ${process.versions.node}\n\n`);
    const platforms = await examineMachine(place, env);
    for (const platform of platforms) stdout.write(`${describePlatform(platform, style)}\n`);

    const [{ folder, bytes, limit }, fault] = [cacheStats(env), cacheFault(env)];
    stdout.write(`${style.bold('Cache')} in ${printable(folder)}\n`);
    stdout.write(
      fault
        ? `  ${style.red('✗')} ${printable(fault)}\n  Set OFFLOAD_CACHE_DIR to a folder of your own.\n`
        : `  ${style.green('✓')} ${size(bytes)} of ${size(limit)}\n`,
    );

    const server = await examineRemote(place, env);
    if (server) {
      const mark = server.fix ? style.red('✗') : style.green('✓');
      stdout.write(`\n${style.bold('Remote')} at ${printable(server.url)}\n  ${mark} ${printable(server.verdict)}\n`);
      if (server.withheld) stdout.write(`  ${printable(server.withheld)}\n`);
      if (server.fix) stdout.write(`  ${server.fix}\n`);
    }
    const ending = (ok: boolean): number => (ok && !server?.fix ? 0 : EXIT_STATUS.invalid);

    // A platform that is missing is no fault, unless the project needs it or there is no other.
    const config = place.config ?? CONFIG_NAMES.find((name) => existsSync(join(cwd, name)));
    if (!config && !args.has('directory')) return ending(platforms.some((platform) => !platform.fault));
    stdout.write(`\n${style.bold('Project')} in ${printable(cwd)}\n`);
    const advice = new Set<string>();
    const onEvent = (event: BuildEvent): void => {
      if (event.type === 'job' && event.advice) advice.add(event.advice);
      if (event.type === 'error') stdout.write(describeError(event, style).replace(/^(?=.)/gm, '  '));
      if (event.type === 'diagnostic' && event.severity === 'error') stdout.write(`  ${event.text}`);
    };
    const { ok, targets } = await build({ ...place, dryRun: true, onEvent });
    if (ok) stdout.write(`  ${style.green('✓')} ${config} has ${count(targets.length, 'target')}\n`);
    for (const text of advice) stdout.write(`  ${style.dim('-')} ${printable(text)}\n`);
    return ending(ok);
  },
};

function describePlatform({ name, sdk, compilers, fault }: PlatformReport, style: Style): string {
  const lines = compilers.map(({ path, archs, fault }) =>
    fault
      ? `${style.dim('-')} ${printable(`${path}: ${fault}`)}`
      : `${style.green('✓')} ${printable(path)} builds ${archs.join(' ')}`,
  );
  const advice = fault ? [`${style.red('✗')} ${printable(fault.message)}`, ...(fault.fix ? [fault.fix] : [])] : [];
  return `${style.bold(name.toUpperCase())}${sdk ? `: ${printable(sdk)}` : ''}\n${[...lines, ...advice].map((line) => `  ${line}\n`).join('')}`;
}
