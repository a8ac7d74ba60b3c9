import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { Problem, writeAtomically } from '@offload/api/internal';
import type { Arguments } from '../arguments.ts';
import { checkArguments } from '../caller.ts';
import { handOver } from '../hand-over.ts';
import { absoluteBaseDir, absoluteHeaders } from '../launcher-options.ts';
import { styleFor } from '../style.ts';
import { describeWarning, shellLine } from '../wording.ts';
import { askCMake, type CMakeSettings, setCached } from './cmake-script.ts';
import { TOOLCHAIN_SETTINGS, toolchainScript } from './cmake-toolchains.ts';
import { unreachedCommands } from './cmake-unreached.ts';
import { launcherCommand } from './path.ts';

/** CMake has no launcher for the links of HIP and CUDA. */
const LAUNCHERS = [
  ...['C', 'CXX', 'HIP', 'CUDA'].map((language) => `CMAKE_${language}_COMPILER_LAUNCHER`),
  ...['C', 'CXX'].map((language) => `CMAKE_${language}_LINKER_LAUNCHER`),
];
const OTHER_MODE =
  /^(?:--(?:build|install|open|find-package|workflow|version|list-presets|help|system-information)(?:$|=|(?<=help)-)|-[EP]$)/;
const IS_OURS = /(?:^|[/;])offload(?:\.js)?;cc(?:;|$)/;
const IS_CACHE = /(?:^|\/)s?ccache$/;

function warn(message: string): void {
  process.stderr.write(describeWarning(message, styleFor(process.stderr)));
}

export async function configure(args: Arguments): Promise<number> {
  const { words } = args;
  if (words.length === 0)
    throw new Problem("offload cmake needs CMake's arguments", { fix: 'For example: offload cmake -B build' });
  checkArguments(words);
  if (words.includes('--workflow'))
    warn('a workflow takes no settings from us. First run: offload cmake --preset NAME');
  if (words.some((word) => OTHER_MODE.test(word))) return handOver(['cmake', ...words]);

  const baseDir = absoluteBaseDir(args);
  const names = ['CMAKE_SOURCE_DIR', 'CMAKE_BINARY_DIR', ...LAUNCHERS.flatMap((name) => [name, `ENV{${name}}`])];
  const settings = await askCMake(words, [...names, ...TOOLCHAIN_SETTINGS]);
  // It will refuse the arguments, and say why.
  if (!settings || !existsSync(`${settings.CMAKE_SOURCE_DIR}/CMakeLists.txt`)) return handOver(['cmake', ...words]);
  const launcher = launcherFor(baseDir, args);
  const script = [...launcherScript(launcher, settings), ...(await toolchainScript(settings, warn))];
  const path = `${settings.CMAKE_BINARY_DIR}/.offload-cmake/settings.cmake`;
  writeAtomically(path, `${script.join('\n')}\n`);
  const status = await handOver(['cmake', ...words, '-C', path]);
  const missed = status === 0 ? unreachedCommands(`${settings.CMAKE_BINARY_DIR}`) : [];
  const fix = shellLine(['offload', 'wrap', 'cmake', '--build', relative('.', `${settings.CMAKE_BINARY_DIR}`) || '.']);
  if (missed.length > 0)
    warn(`these won't go through offload: ${missed.join('; ')}\n  To reach them, build with: ${fix}`);
  return status;
}

function launcherFor(baseDir: string | undefined, args: Arguments): string[] {
  const words = [
    ...launcherCommand(),
    ...(baseDir ? ['--base-dir', baseDir] : []),
    ...(args.has('preamble') ? ['--preamble'] : []),
    ...absoluteHeaders(args).flatMap((path) => ['--precompile', path]),
  ];
  const split = words.find((word) => word.includes(';'));
  if (split === undefined) return words;
  throw new Problem(`CMake would split ${split} at its semicolon`, { fix: 'Rename that folder.' });
}

/** Another cache stays behind us, for the commands that pass through. Any other launcher is the user's choice. */
function launcherScript(launcher: readonly string[], settings: CMakeSettings): string[] {
  return LAUNCHERS.flatMap((name) => {
    // That is how a project such as Kokkos is given no launcher at all.
    if (settings[name] === '') return [];
    const old = settings[name] ?? settings[`ENV{${name}}`] ?? '';
    const cache = old
      .split(';')
      .slice(-1)
      .filter((word) => IS_CACHE.test(word));
    if (old === '' || old === cache[0] || IS_OURS.test(old)) return setCached(name, [...launcher, ...cache].join(';'));
    warn(`${name} stays "${old}", so those commands don't go through offload`);
    return [];
  });
}
