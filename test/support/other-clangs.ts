import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';

export const LLVM = '/usr/lib/llvm-19';

/** Installs clang 19 without its development headers. */
export function bareClang(box) {
  cpSync(`${LLVM}/bin/clang`, box.path('../llvm/bin/clang++'));
  for (const name of ['bin/lld', 'bin/llvm-ar', 'bin/clang-offload-bundler', 'lib'])
    symlinkSync(`${LLVM}/${name}`, box.path(`../llvm/${name}`));
  return box.path('../llvm/bin/clang++');
}

/**
 * Installs a script that acts as clang 19, also in its jobs, except for the arguments that the `case` arms take. It
 * copies the plugin that the real one built, to save the time.
 */
export function standInClang(box, arms = '') {
  const clang = box.path('../llvm/bin/clang++');
  const shared = `${box.seed}/offload-v1/aids`;
  const built = readdirSync(shared).find((name) => readFileSync(`${shared}/${name}/record`).includes(`${LLVM}/`));
  box.write({
    '../llvm/bin/clang++': `#!/bin/bash
case "$*" in
  ${arms}
esac
case "$*" in
  *carry-over.cpp*) exec cp ${shared}/${built}/carry-over.so "\${@: -1}";;
  *-###*) set -o pipefail; ${LLVM}/bin/clang++ "$@" 2>&1 | sed 's|"[^"]*" "-cc1"|"${clang}" "-cc1"|' >&2; exit;;
esac
exec ${LLVM}/bin/clang++ "$@"`,
  });
  symlinkSync(`${LLVM}/include`, box.path('../llvm/include'));
  return clang;
}
