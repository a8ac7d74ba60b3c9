import type { Identity } from '../model/reader.ts';

const MARK = '\0';

/** The "path" of a fact about how files relate. No real path can hold its mark. */
export function identityPath(aspect: Identity, paths: readonly string[]): string {
  return ['', aspect, ...paths].join(MARK);
}

export function parseIdentityPath(path: string): { aspect: Identity; paths: string[] } | undefined {
  if (!path.startsWith(MARK)) return undefined;
  const [, aspect, ...paths] = path.split(MARK);
  return { aspect: aspect as Identity, paths };
}

/** Which files are alike, and not their numbers, is the same in every checkout. */
export function identityFact(aspect: Identity, files: readonly { inode: string; modifiedAt: number }[]): string {
  const marks = files.map(({ inode, modifiedAt }) =>
    aspect.endsWith('mtime') ? Math.floor(modifiedAt / 1000) : inode,
  );
  return `${aspect} ${aspect.startsWith('same') ? marks.map((mark) => marks.indexOf(mark)) : marks}`;
}
