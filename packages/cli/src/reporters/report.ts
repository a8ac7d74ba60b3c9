import { compareArchs } from '@offload/api/internal';
import { styleFor } from '../style.ts';
import { describeJob, describeSummary, seconds } from '../wording.ts';
import type { Span, Timeline } from './timeline.ts';

const HOST = 'host';
const HOST_COLOR = '#8c959f';
const COLORS = ['#2f81f7', '#e3872d', '#2da44e', '#a371f7', '#d1497f', '#1fa5a5', '#b39a12', '#c4553a'];
const MOST_ROWS = 40;
const TICKS = 5;

const STYLE = `
:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif }
body { max-width: 1100px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.3rem; overflow-wrap: anywhere } h2 { font-size: 1rem; margin: 1.6rem 0 .4rem }
p { margin: .3rem 0; opacity: .75 }
.lane, .axis { position: relative; height: 26px; margin-bottom: 3px } .lane { background: #8881 }
.lane div { position: absolute; height: 100%; min-width: 1px; box-sizing: border-box; border-right: 1px solid Canvas }
.lane .critical { box-shadow: inset 0 -5px CanvasText }
.axis span { position: absolute; font-size: 12px; opacity: .75; white-space: nowrap } .axis span:last-child { translate: -100% }
.tables { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 0 2.5rem }
table { width: 100%; border-collapse: collapse } td { padding: 2px 0; overflow-wrap: anywhere }
.time { width: 4.5em; padding-right: .7em; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.bar { width: 28% } .bar div { display: flex; height: 11px } i { display: inline-block; height: 11px }
.legend i { width: 11px; margin: 0 .3em 0 .9em }`;

const text = (value: string): string => value.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
const percent = (part: number, whole: number): string => `${((100 * part) / (whole || 1)).toFixed(3)}%`;
const duration = (spans: readonly Span[]): number => spans.reduce((sum, { start, end }) => sum + end - start, 0);
const time = (ms: number): string => (ms < 1000 ? `${Math.round(ms)} ms` : seconds(ms));
const archOf = ({ job }: Span): string => job.arch ?? HOST;

function grouped<Key>(spans: readonly Span[], keyOf: (span: Span) => Key): [Key, Span[]][] {
  const groups = new Map<Key, Span[]>();
  for (const span of spans)
    groups
      .set(keyOf(span), groups.get(keyOf(span)) ?? [])
      .get(keyOf(span))
      ?.push(span);
  return [...groups];
}

/** One page that needs nothing else, not even scripts. */
export function formatReport({ summary, spans }: Timeline): string {
  const archs = [...new Set(spans.map(archOf))].filter((arch) => arch !== HOST).sort(compareArchs);
  const color = (arch: string): string => COLORS[archs.indexOf(arch) % COLORS.length] ?? HOST_COLOR;
  const end = spans.reduce((latest, span) => Math.max(latest, span.end), summary.ms);

  const lanes = grouped(spans, (span) => span.lane).map(([, inLane]) => {
    const blocks = inLane.map((span) => {
      const title = `${describeJob(span.job)}: ${time(duration([span]))}\n${[span.job.subject, span.job.reason].filter(Boolean).join('\n')}`;
      const place = `left:${percent(span.start, end)};width:${percent(duration([span]), end)};background:${color(archOf(span))}`;
      return `<div${span.critical ? ' class="critical"' : ''} style="${place}" title="${text(title)}"></div>`;
    });
    return `<div class="lane">${blocks.join('')}</div>`;
  });
  const ticks = Array.from(
    { length: TICKS + 1 },
    (_, tick) => `<span style="left:${percent(tick, TICKS)}">${time((end * tick) / TICKS)}</span>`,
  );
  const legend = [...archs, HOST].map((arch) => `<i style="background:${color(arch)}"></i>${text(arch)}`);

  function table(id: string, title: string, rows: [string, Span[]][]): string {
    const longest = rows.reduce((most, [, spans]) => Math.max(most, duration(spans)), 0);
    const lines = rows.slice(0, MOST_ROWS).map(([name, spans]) => {
      const parts = grouped(spans, archOf).sort(([a], [b]) => compareArchs(a, b));
      const bar = parts.map(
        ([arch, part]) => `<i style="width:${percent(duration(part), longest)};background:${color(arch)}"></i>`,
      );
      return `<tr><td>${text(name)}</td><td class="time">${time(duration(spans))}</td><td class="bar"><div>${bar.join('')}</div></td></tr>`;
    });
    const more = rows.length > MOST_ROWS ? `<p>and ${rows.length - MOST_ROWS} more</p>` : '';
    return `<section id="${id}"><h2>${title}</h2><table>${lines.join('')}</table>${more}</section>`;
  }
  const byTime = (keyOf: (span: Span) => string): [string, Span[]][] =>
    grouped(spans, keyOf).sort(([, a], [, b]) => duration(b) - duration(a));
  const subjects = byTime(({ job }) => (job.subject ? `${job.source}: ${job.subject}` : '')).filter(([name]) => name);
  const critical = spans.filter((span) => span.critical);
  const sourceOf = ({ job }: Span): string =>
    job.source ?? (job.step === 'preamble' ? 'preambles' : `${job.step} ${job.target}`);

  const advice = grouped(spans, ({ job }) => job.advice).flatMap(([advice, spans]) => {
    const sources = new Set(spans.map(({ job }) => job.source)).size;
    const cost = `${time(duration(spans))} in ${sources} ${sources === 1 ? 'source' : 'sources'}`;
    return advice ? `<li>${cost}: ${text(advice)}</li>` : [];
  });

  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>offload build report</title>
<style>${STYLE}</style>
<h1>${text(describeSummary(summary, false, styleFor({}, {})) || summary.status)}</h1>
<h2>Timeline</h2>
<p class="legend">${spans.length > 0 ? `The critical path is underlined. Point at a job for its name.${legend.join('')}` : 'No job ran.'}</p>
${lanes.join('\n')}<div class="axis">${ticks.join('')}</div>
${advice.length > 0 ? `<h2>What would help</h2><ul id="advice">${advice.join('')}</ul>` : ''}
<div class="tables">
${table(
  'critical',
  `Critical path: ${time(duration(critical))}`,
  critical.map((span) => [describeJob(span.job), [span]]),
)}
${subjects.length > 0 ? table('subjects', 'Time by group of kernels', subjects) : ''}
${table('archs', 'Time by arch', byTime(archOf))}
${table('sources', 'Time by source', byTime(sourceOf))}
</div></html>
`;
}
