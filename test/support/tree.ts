import { linkSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

/** Writes paths in order. Each is a text, `{ symlink }` (from its folder), `{ hardLink }` or `{ folder: true }`. */
export function writeTree(box, tree) {
  for (const [name, entry] of Object.entries(tree)) {
    const path = box.path(name);
    mkdirSync(entry.folder ? path : dirname(path), { recursive: true });
    if (entry.folder) continue;
    // A write would go through a link that stands there.
    rmSync(path, { force: true });
    if (entry.symlink) symlinkSync(entry.symlink, path);
    else if (entry.hardLink) linkSync(box.path(entry.hardLink), path);
    else writeFileSync(path, entry);
  }
}
