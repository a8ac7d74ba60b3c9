// Hears the launchers of one run of another build tool, and tells of them when it ends.
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { makeScratch, messageOf } from '@offload/api/internal';
import type { Arguments } from '../../arguments.ts';
import { styleFor } from '../../style.ts';
import {
  count,
  describeJob,
  describeTraffic,
  describeWarning,
  describeWhy,
  seconds,
  shellLine,
} from '../../wording.ts';
import { EVENT_FILE, type Launch, parseLaunches } from '../event-file.ts';
import { remoteHits, tally } from '../fate.ts';
import { fileWriters } from '../files.ts';
import { hasRun, spansOf, type Timeline } from '../timeline.ts';
import { commandOf } from './launch.ts';
import { inferOrder } from './order.ts';
import { finishRemote } from './remote.ts';

export interface WrappedRun {
  /** For the command's environment. */
  variables: NodeJS.ProcessEnv;
  /** Waits for the uploads, until `signal` aborts. Never throws, since the command's status is what counts. */
  finish(ok: boolean, signal?: AbortSignal): Promise<void>;
  /** For a command that never started. */
  discard(): void;
}

/** Checks the options at once, and gives what begins a run. All goes to standard error: the output is the command's. */
export function wrapReporter(args: Arguments, env: NodeJS.ProcessEnv): () => WrappedRun {
  const writers = fileWriters(args);
  const root = process.cwd();
  const style = styleFor(process.stderr);
  const say = (line: string): boolean => process.stderr.write(`${line}\n`);
  function attempt<T>(what: string, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      process.stderr.write(describeWarning(`can't ${what}: ${messageOf(error)}`, style));
      return undefined;
    }
  }

  return () => {
    const start = Date.now();
    const file = attempt('follow the compiles', newEventFile);
    function discard(): void {
      if (file) attempt('clean up', () => rmSync(dirname(file), { recursive: true, force: true, maxRetries: 3 }));
    }
    async function finish(ok: boolean, signal?: AbortSignal): Promise<void> {
      const text = file && attempt('follow the compiles', () => readFileSync(file, 'utf8'));
      discard();
      if (text === undefined) return;
      const outer = process.env[EVENT_FILE];
      if (outer) attempt('tell the outer wrap', () => appendFileSync(outer, text));
      const launches = parseLaunches(text);
      const remote = await finishRemote(launches, { start, env, signal }, (message) =>
        process.stderr.write(describeWarning(message, style)),
      );
      const ms = Date.now() - start;
      const timeline = timelineOf(launches, remote, { root, start, ms, ok, line: shellLine(args.words) });
      for (const write of writers) attempt('write the report', () => write(timeline));
      if (args.has('explain'))
        for (const job of timeline.commands.flatMap(({ jobs }) => jobs.filter(hasRun)))
          say(`${describeJob(job)}${style.dim(`: ${describeWhy(job)}`)}`);
      say(`offload: ${timeline.headline}`);
    }
    return { variables: { [EVENT_FILE]: file }, finish, discard };
  };
}

function newEventFile(): string {
  const file = join(makeScratch(), 'events');
  writeFileSync(file, '');
  return file;
}

function timelineOf(
  launches: readonly Launch[],
  remote: Timeline['remote'],
  { root, start, ms, ok, line }: { root: string; start: number; ms: number; ok: boolean; line: string },
): Timeline {
  const all = launches.toSorted((a, b) => a.start - b.start).map((one, index) => commandOf(one, index, root, start));
  const commands = all.filter(({ isCheck, jobs }) => !isCheck && jobs.length > 0);
  const checks = all.filter(({ isCheck }) => isCheck);
  inferOrder(commands);
  const starts = new Map(commands.flatMap(({ starts }) => [...starts]));

  const fates = tally(commands).map(([fate, number]) => `${number} ${fate}`);
  const what = fates.length > 0 ? fates.join(', ') : 'no compile reached offload';
  const besides = checks.length > 0 ? ` (and ${count(checks.length, 'compiler check')})` : '';
  const shared = remote ? `; remote: ${count(remoteHits(commands), 'hit')}, ${describeTraffic(remote)}` : '';
  return {
    headline: `${ok ? 'done in' : 'failed after'} ${seconds(ms)}: ${what}${besides}${shared}`,
    remote,
    ms,
    spans: spansOf([...starts.keys()], starts),
    commands,
    wrapped: { line, checks, hits: commands.filter(({ jobs }) => !jobs.some(hasRun)) },
  };
}
