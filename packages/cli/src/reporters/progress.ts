import type { BuildEvent } from '@offload/api';
import { styleFor } from '../style.ts';
import { describeJob, seconds } from '../wording.ts';

type Progress = Extract<BuildEvent, { type: 'progress' }>;
type Job = Extract<BuildEvent, { type: 'job' | 'job-start' }>;

export interface ProgressDisplay {
  see(event: BuildEvent): void;
  /** Takes it off the screen, so that something can be printed. It comes back by itself. */
  hide(): void;
}

const PLAIN_EVERY_MS = 1000;
const FRAME_MS = 100;
const MOST_JOBS_SHOWN = 8;

function headline({ done, total, remainingMs }: Progress): string {
  return `[${done}/${total}]${remainingMs === undefined ? '' : ` about ${seconds(remainingMs)} left`}`;
}

/** For a pipe or CI: a plain line now and then, so that a log shows where a build is. */
export function plainProgress(): ProgressDisplay {
  let printedAt = performance.now();
  let last: Job | undefined;
  return {
    hide() {},
    see(event) {
      if (event.type === 'change') printedAt = performance.now();
      if (event.type === 'job') last = event;
      if (event.type !== 'progress' || !last || performance.now() - printedAt < PLAIN_EVERY_MS) return;
      printedAt = performance.now();
      process.stdout.write(`${headline(event)}: ${describeJob(last)}\n`);
    },
  };
}

/** For a terminal: the count, the time left and the running jobs, drawn in place. */
export async function liveProgress(): Promise<ProgressDisplay> {
  const { stdout } = process;
  const draw = (await import('log-update')).createLogUpdate(stdout, { showCursor: true });
  const style = styleFor(stdout);
  const running = new Map<string, { job: Job; start: number }>();
  let progress: Progress | undefined;
  let timer: NodeJS.Timeout | undefined;

  function frame(): void {
    const width = stdout.columns || 80;
    const shown = [...running.values()].slice(0, Math.max(1, Math.min(MOST_JOBS_SHOWN, (stdout.rows || 24) - 3)));
    const lines = shown.map(({ job, start }) => {
      const time = seconds(performance.now() - start);
      return `  ${shortened(describeJob(job).replaceAll('\n', ' '), width - time.length - 4)} ${style.dim(time)}`;
    });
    const more = running.size > shown.length ? [style.dim(`  and ${running.size - shown.length} more`)] : [];
    draw([style.bold(shortened(progress ? headline(progress) : 'building', width - 1)), ...lines, ...more].join('\n'));
  }

  return {
    hide: () => draw.clear(),
    see(event) {
      if (event.type === 'job-start') {
        running.set(event.id, { job: event, start: performance.now() });
        timer ??= setInterval(frame, FRAME_MS);
      } else if (event.type === 'job') running.delete(event.id);
      else if (event.type === 'progress') progress = event;
      else if (event.type === 'summary' || event.type === 'change') {
        clearInterval(timer);
        [timer, progress] = [undefined, undefined];
        running.clear();
      }
    },
  };
}

/** Cuts from the middle, since the step is at one end and the file's name and the arch are at the other. */
function shortened(text: string, width: number): string {
  if (text.length <= width) return text;
  const head = Math.floor(width / 4);
  return `${text.slice(0, head)}…${text.slice(text.length - Math.max(0, width - head - 1))}`;
}
