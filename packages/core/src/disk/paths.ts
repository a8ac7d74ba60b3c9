/** Joins without folding `..`, which would change the meaning of a path through a symbolic link. */
export function under(folder: string, path: string): string {
  return path.startsWith('/') ? path : `${folder}/${path}`;
}
