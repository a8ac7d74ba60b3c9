import { normalize } from 'node:path';
import { type Build, CommandGraph, noJobs } from '@offload/core';
import type { Edition, Summary, WatchOptions } from '../session/options.ts';
import { Session } from '../session/session.ts';
import { type Progress, summarize } from '../session/summary.ts';
import type { LoadedConfig, Project } from '../targets/project.ts';
import { Tracker } from './watcher.ts';

interface Planned {
  loaded: LoadedConfig;
  project: Project;
  graph: CommandGraph;
  /** What the config, the globs and the probes read. */
  reads: string[];
}

function outputsOf({ loaded, graph }: Planned): Set<string> {
  const made = graph.commands.flatMap((command) => [...command.outputs, ...(graph.record(command)?.outputs ?? [])]);
  return new Set([...made, `${loaded.outDir}/compile_commands.json`]);
}

/** A job that changes its own input would otherwise be run for ever. */
const MOST_RETRIES = 3;

/** Builds, and builds again on every change, until the signal aborts. Gives the last summary. */
export async function watchProject(options: WatchOptions, edition: Edition): Promise<Summary> {
  let session: Session;
  try {
    session = new Session(options, edition, true);
  } catch (error) {
    return summarize(options, () => Promise.reject(error));
  }
  return new Watch(session, options).run();
}

class Watch {
  readonly #session: Session;
  readonly #options: WatchOptions;
  readonly #tracker: Tracker;
  #planned: Planned | undefined;
  #lock: { outDir: string; release(): void } | undefined;
  #changed: string[] = [];

  constructor(session: Session, options: WatchOptions) {
    this.#session = session;
    this.#options = options;
    this.#tracker = new Tracker(session.workspace);
  }

  async run(): Promise<Summary> {
    const { workspace } = this.#session;
    try {
      let last = await this.#rebuild(undefined);
      for (let retries = 0; !workspace.signal?.aborted; ) {
        await this.#tracker.sync();
        // A job first saw these while they were changing, so no later look can tell that they did.
        retries = workspace.unsteady.size > 0 ? retries + 1 : 0;
        if (retries <= MOST_RETRIES) for (const path of workspace.unsteady) this.#tracker.add(path);
        workspace.unsteady.clear();
        workspace.compact(this.#planned?.reads ?? []);

        this.#changed = await this.#tracker.next();
        if (!workspace.signal?.aborted) last = await this.#rebuild(last);
      }
      return last;
    } finally {
      await this.#tracker.close();
      await this.#session.close();
    }
  }

  /** Stays silent, and gives the last summary again, when a change turns out not to matter. */
  async #rebuild(last: Summary | undefined): Promise<Summary> {
    const before = this.#planned?.graph.commands.length;
    const planning = this.#plan();
    try {
      const graph = (await planning.catch(() => undefined))?.graph;
      if (
        last?.ok &&
        graph &&
        graph.commands.length === before &&
        !graph.commands.some((command) => graph.change(command))
      )
        return last;
      if (last) this.#announce();
      return await summarize(this.#options, async (progress) => this.#buildUntilSteady(await planning, progress));
    } finally {
      this.#lock?.release();
      this.#lock = undefined;
    }
  }

  #announce(): void {
    // Includes spell one file in several ways.
    const files = new Set(this.#changed.filter((path) => !path.endsWith('/')).map(normalize));
    this.#options.onEvent?.({ type: 'change', paths: files.size > 0 ? [...files] : this.#changed });
  }

  /** An edit starts a new round at once. The jobs of the old one that it doesn't outdate go on, and count for the new. */
  async #buildUntilSteady(first: Planned, progress: Progress): Promise<boolean> {
    const session = this.#session;
    const rounds: Promise<boolean>[] = [];
    const counts = noJobs();
    const stopFollowing = this.#tracker.follow();
    try {
      for (let planned = first; ; planned = await this.#plan()) {
        const { graph } = planned;
        const build = session.newBuild(graph, { urgent: new Set(this.#changed), counts });
        Object.assign(progress, { project: planned.project, build });
        this.#tracker.outputs = outputsOf(planned);
        this.#tracker.busy = true;
        const edited = this.#nextEdit(build);
        const ended = session.run(build, planned.project, planned.loaded);
        rounds.push(ended);
        const ok = await Promise.race([ended, edited]);
        if (ok !== undefined) return ok;

        this.#changed = await this.#tracker.next();
        session.workspace.signal?.throwIfAborted();
        Object.assign(counts, noJobs(), { ran: counts.ran, remoteRuns: counts.remoteRuns });
        this.#announce();
      }
    } finally {
      await Promise.allSettled(rounds);
      stopFollowing();
      this.#tracker.onEdit = undefined;
      this.#tracker.busy = false;
      if (this.#planned) this.#tracker.outputs = outputsOf(this.#planned);
      session.finish();
    }
  }

  #nextEdit(build: Build): Promise<undefined> {
    return new Promise((resolve) => {
      this.#tracker.onEdit = (path) => {
        build.supersede();
        build.workspace.cancelJobs(path);
        resolve(undefined);
      };
    });
  }

  /** Keeps the commands for as long as nothing that they came from has changed. */
  async #plan(): Promise<Planned> {
    const session = this.#session;
    const { workspace } = session;
    const kept = this.#planned && !workspace.validator.firstChange(this.#planned.reads) ? this.#planned : undefined;
    this.#planned = kept;
    const reader = workspace.reader();
    const loaded = kept?.loaded ?? (await session.loadConfig(reader));
    if (this.#lock?.outDir !== loaded.outDir) {
      this.#lock?.release();
      this.#lock = { outDir: loaded.outDir, release: await session.enter(loaded) };
    }
    if (kept) return kept;
    const project = await session.plan(loaded, reader);
    this.#planned = { loaded, project, graph: new CommandGraph(workspace, project.commands), reads: reader.reads() };
    return this.#planned;
  }
}
