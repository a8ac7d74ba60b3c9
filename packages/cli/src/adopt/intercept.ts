// Builds the library by which every compiler below a process becomes the launcher.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { compileC, makeScratch, messageOf, shortName, writeAtomically } from '@offload/api/internal';
import source from './intercept.c?raw';
import { INTERCEPTORS } from './loader-variable.ts';
import { lastingFolder, launcherCommand } from './path.ts';

const SELF_TEST = { word: '--offload-intercepted', status: 73 };
const FLAGS = ['-O', '-shared', '-fPIC', '-nostdlib', '-ffreestanding', '-fno-stack-protector', '-Wl,-z,defs'];

const cString = (text: string): string => `"${Buffer.from(text).toString('hex').replace(/../g, '\\x$&')}"`;

/** The variable that turns it on, or why that can't be done here. */
export function interception(env: NodeJS.ProcessEnv): { LD_AUDIT: string } | string {
  const defined = [
    `-DLAUNCHER=${launcherCommand().map(cString)}`,
    `-DSELF_TEST=${cString(SELF_TEST.word)}`,
    `-DSELF_TEST_STATUS=${SELF_TEST.status}`,
  ];
  const path = lastingFolder(`${INTERCEPTORS}/${shortName([source, defined, process.arch])}.so`);
  const fix = 'Set XDG_DATA_HOME to a folder that you can write and run programs in.';
  if (path.includes(':')) return `the loader would split ${path} at its colon. ${fix}`;
  if (!(existsSync(path) && isLoaded(path))) {
    const folder = makeScratch();
    try {
      const complaint = compileC('our interceptor', source, [...FLAGS, ...defined, '-o', `${folder}/built`], env);
      if (complaint) return complaint;
      writeAtomically(path, readFileSync(`${folder}/built`), 0o755);
    } catch (error) {
      return `${messageOf(error)}. ${fix}`;
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
    if (!isLoaded(path)) return `the loader ignores ${path} in LD_AUDIT. That needs glibc. ${fix}`;
  }
  return { LD_AUDIT: [path, env.LD_AUDIT || []].flat().join(':') };
}

function isLoaded(LD_AUDIT: string): boolean {
  const { status } = spawnSync('/usr/bin/env', [SELF_TEST.word], { env: { LD_AUDIT }, stdio: 'ignore' });
  return status === SELF_TEST.status;
}
