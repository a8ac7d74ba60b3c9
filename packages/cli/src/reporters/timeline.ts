import type { BuildEvent, Summary } from '@offload/api';
import type { Reporter } from './reporter.ts';

type JobEvent = Extract<BuildEvent, { type: 'job' }>;

/** A job that ran, in milliseconds from the build's start. Jobs in one lane don't overlap. */
export interface Span {
  job: JobEvent;
  start: number;
  end: number;
  lane: number;
  critical: boolean;
}

export interface Timeline {
  summary: Summary;
  spans: Span[];
}

/** Times each build's jobs, and hands them over when it ends. */
export function timelineReporter(onBuild: (timeline: Timeline) => void): Reporter {
  const starts = new Map<string, number>();
  const jobs = new Map<string, JobEvent>();
  let spans: Span[] = [];
  return (event) => {
    const now = performance.now();
    if (event.type === 'job-start') starts.set(event.id, now);
    if (event.type === 'job') {
      jobs.set(event.id, event);
      const start = starts.get(event.id) ?? now - event.ms;
      if (event.status === 'ran' || event.status === 'failed')
        spans.push({ job: event, start, end: start + event.ms, lane: 0, critical: false });
    }
    if (event.type !== 'summary') return;
    const origin = now - event.ms;
    spans = spans
      .map((span) => ({ ...span, start: span.start - origin, end: span.end - origin }))
      .sort((a, b) => a.start - b.start);
    assignLanes(spans);
    markCriticalPath(spans, jobs);
    onBuild({ summary: event, spans });
    spans = [];
    starts.clear();
    jobs.clear();
  };
}

function assignLanes(spans: Span[]): void {
  const freeAt: number[] = [];
  for (const span of spans) {
    // Durations are rounded.
    const lane = freeAt.findIndex((time) => time <= span.start + 1);
    span.lane = lane < 0 ? freeAt.length : lane;
    span.start = Math.max(span.start, freeAt[span.lane] ?? 0);
    span.end = Math.max(span.end, span.start);
    freeAt[span.lane] = span.end;
  }
}

/** The chain of dependent jobs that takes longest: no number of cores makes the build shorter than that. */
function markCriticalPath(spans: Span[], jobs: Map<string, JobEvent>): void {
  const chains = new Map<string, { ms: number; previous: string | undefined }>();
  const longest = (ids: readonly string[]): string | undefined =>
    ids.reduce<string | undefined>(
      (best, id) => (best === undefined || length(id) > length(best) ? id : best),
      undefined,
    );
  function length(id: string): number {
    if (!chains.has(id)) {
      const previous = longest(jobs.get(id)?.after ?? []);
      chains.set(id, { previous, ms: (jobs.get(id)?.ms ?? 0) + (previous === undefined ? 0 : length(previous)) });
    }
    return chains.get(id)?.ms ?? 0;
  }
  const path = new Set<string>();
  for (let id = longest([...jobs.keys()].reverse()); id !== undefined && length(id) > 0; id = chains.get(id)?.previous)
    path.add(id);
  for (const span of spans) span.critical = path.has(span.job.id);
}
