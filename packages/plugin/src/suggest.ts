/** The edits that turn one word into another, where swapping two neighbours is one edit. */
function distance(a: string, b: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => rows[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 0; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : j + i;
      row.push(
        Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1), swapped),
      );
    }
  }
  return at(a.length, b.length);
}

const MOST_LISTED = 20;

export function listed(names: readonly string[]): string {
  return names.slice(0, MOST_LISTED).join(', ') + (names.length > MOST_LISTED ? ', ...' : '');
}

/** The fix for an unknown word: the nearest known one, or else all of them. */
export function suggest(word: string, known: readonly string[]): string {
  const tolerance = Math.max(1, Math.floor(word.length / 3));
  const near = known
    .filter((name) => Math.abs(name.length - word.length) <= tolerance)
    .map((name) => ({ name, edits: distance(word.toLowerCase(), name.toLowerCase()) }))
    .filter(({ edits }) => edits <= tolerance)
    .sort((a, b) => a.edits - b.edits);
  return near[0] ? `Did you mean "${near[0].name}"?` : `Pick from: ${listed(known)}.`;
}
