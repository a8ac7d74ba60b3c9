import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { REPOSITORY } from './sandbox.ts';

/** npm needs the user's own configuration, to reach its registry. */
export const NPM_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(?:package|lifecycle|config_local_prefix)/.test(name)),
);

/** Packs the bundle that the tests run on. `prepare` is left out, since it would replace that bundle under them. */
export async function packedTarball(box) {
  const copy = join(box.home, 'packed');
  mkdirSync(copy);
  for (const name of ['bin', 'dist', 'docs', 'types', 'package.json', 'README.md', 'LICENSE'])
    cpSync(join(REPOSITORY, name), join(copy, name), { recursive: true });
  await box.output(['npm', 'pkg', 'delete', 'scripts.prepare', 'workspaces'], { cwd: '../packed', env: NPM_ENV });
  return join(copy, await box.output(['npm', 'pack', '--silent'], { cwd: '../packed', env: NPM_ENV }));
}

/** A git repository of the working tree, with nothing that git ignores. */
export function gitRepository(box) {
  const copy = join(box.home, 'repository');
  const git = (cwd, ...args) => execFileSync('git', args, { cwd, encoding: 'utf8' });
  for (const name of git(REPOSITORY, 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0')) {
    if (name && existsSync(join(REPOSITORY, name))) cpSync(join(REPOSITORY, name), join(copy, name));
  }
  git(copy, 'init', '--quiet');
  git(copy, 'add', '.');
  git(copy, '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--quiet', '--message', 'Copy');
  return copy;
}

export function install(box, ...specs) {
  return box.output(['npm', 'install', '--save-dev', '--prefer-offline', '--no-audit', '--no-fund', ...specs], {
    env: NPM_ENV,
  });
}
