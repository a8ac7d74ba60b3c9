/** Tells the options of one tool whose every effect on files we know. */
export type Vocabulary = (option: string) => boolean;

/** Reads a list in which `-name` is a switch, `-name=` may have a joined value, and `-name*` any ending. */
export function vocabulary(list: string): Vocabulary {
  let parsed: { names: Set<string>; prefixes: string[] } | undefined;
  return (option) => {
    // On first use, since a no-op has none.
    if (!parsed) {
      const entries = list.trim().split(/\s+/);
      parsed = { names: new Set(entries), prefixes: entries.flatMap((entry) => /^(.*)\*$/.exec(entry)?.[1] ?? []) };
    }
    const { names, prefixes } = parsed;
    return (
      names.has(option) ||
      names.has(option.replace(/=.*|$/s, '=')) ||
      prefixes.some((start) => option.startsWith(start))
    );
  };
}
