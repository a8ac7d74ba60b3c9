import { isAbsolute, relative, resolve } from 'node:path';

/**
 * How commands spell a path: relative to the root, so that checkouts share their keys. An absolute path outside the
 * root stays absolute. One that a tool would take for an option or a response file gets `./`.
 */
export function projectPath(root: string, path: string): string {
  const near = relative(root, resolve(root, path)) || '.';
  if (isAbsolute(path) && (near === '..' || near.startsWith('../'))) return resolve(path);
  return /^[-@=]/.test(near) ? `./${near}` : near;
}
