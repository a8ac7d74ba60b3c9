import { appendFileSync, existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { writeAtomically } from '../disk/atomic.ts';
import { parseJson } from '../disk/sealed.ts';

/** What became of the commands that were out of date. */
export interface Statistics {
  /** All of their jobs came from a cache. */
  hits: number;
  /** Some did. */
  partialHits: number;
  misses: number;
  /** Those that ran whole and uncached, by reason. */
  passThroughs: Record<string, number>;
}

export type Fate = 'hits' | 'partialHits' | 'misses' | { passThrough: string };

/** Past this, the lines are summed up into one. A count that another process adds just then is lost. */
const MOST_BYTES = 1 << 20;
const MOST_REASONS = 200;
const OTHER_REASONS = 'other reasons';

export function noStatistics(): Statistics {
  return { hits: 0, partialHits: 0, misses: 0, passThroughs: Object.create(null) };
}

export function isEmpty({ hits, partialHits, misses, passThroughs }: Statistics): boolean {
  return hits + partialHits + misses + Object.keys(passThroughs).length === 0;
}

export function addFate(total: Statistics, fate: Fate, times = 1): void {
  if (typeof fate === 'string') {
    total[fate] += times;
    return;
  }
  const counts = total.passThroughs;
  const hasRoom = fate.passThrough in counts || Object.keys(counts).length < MOST_REASONS;
  const reason = hasRoom ? fate.passThrough : OTHER_REASONS;
  counts[reason] = (counts[reason] ?? 0) + times;
}

/** Each process appends a line, so that launchers need no lock. */
export function saveStatistics(folder: string, statistics: Statistics): void {
  const path = `${folder}/statistics`;
  appendFileSync(path, `${JSON.stringify(statistics)}\n`);
  if (statSync(path).size > MOST_BYTES) writeAtomically(path, `${JSON.stringify(readStatistics(folder))}\n`);
}

export function readStatistics(folder: string): Statistics {
  const path = `${folder}/statistics`;
  const total = noStatistics();
  for (const line of existsSync(path) ? readFileSync(path, 'utf8').split('\n') : []) {
    const saved = parseJson(Buffer.from(line)) as Partial<Statistics> | null | undefined;
    for (const fate of ['hits', 'partialHits', 'misses'] as const) addFate(total, fate, Number(saved?.[fate]) || 0);
    for (const [passThrough, times] of Object.entries(saved?.passThroughs ?? {}))
      addFate(total, { passThrough }, Number(times) || 0);
  }
  return total;
}

export function zeroStatistics(folder: string): void {
  rmSync(`${folder}/statistics`, { force: true });
}
