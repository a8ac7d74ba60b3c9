import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { openLaunch } from '@offload/clang';
import {
  Build,
  type Command,
  CommandGraph,
  cacheLimit,
  defaultCacheDir,
  type EngineEvent,
  Problem,
  shortName,
  Workspace,
} from '@offload/core';
import { attachRemotes } from '@offload/project';
import { edition } from '../../../api/src/built-ins.ts';

export interface LaunchOptions {
  env: Record<string, string | undefined>;
  signal: AbortSignal;
  /** `color` says that the command itself asks for colours. */
  onEvent(event: EngineEvent, color: boolean): void;
}

/** The command's exit status, or why the caller should run it as it is. */
export type Launched = { status: number } | { passThrough: string };

/** Runs one compiler command of another build tool through the same graph and cache as a project's commands. */
export async function launch(argv: readonly string[], { env, signal, onEvent }: LaunchOptions): Promise<Launched> {
  const events: EngineEvent[] = [];
  const workspace = new Workspace({
    root: process.cwd(),
    version: edition.version,
    cache: { dir: defaultCacheDir(env), limit: cacheLimit(env) },
    jobs: jobsFrom(env.OFFLOAD_JOBS),
    makeflags: env.MAKEFLAGS,
    pool: 'launchers',
    signal,
    emit: (event) => events.push(event),
  });
  const scratchDir = mkdtempSync(resolve(tmpdir(), 'offload-'));
  try {
    const usable = workspace.store?.open();
    workspace.openState(usable ? `${workspace.store?.folder}/launcher/${shortName(workspace.root)}` : scratchDir);
    const baseDir = env.OFFLOAD_BASE_DIR ? realpathSync(env.OFFLOAD_BASE_DIR) : undefined;
    const execute = env.OFFLOAD_REMOTE_EXEC === '1';
    const notesDir = usable ? `${workspace.store?.folder}/launcher` : undefined;
    attachRemotes(workspace, edition.plugins, { env, lasting: false, notesDir }, { execute });
    const exact = execute || env.OFFLOAD_PREAMBLE !== '1';
    const opened = await openLaunch(argv, { env, baseDir, exact }, workspace.reader());
    if ('passThrough' in opened) return opened;

    const { outputs, source, plan } = opened;
    const command: Command = {
      target: outputs[0],
      step: 'compile',
      source,
      recipe: opened.argv,
      needs: [],
      outputs,
      plan,
    };
    const build = new Build(new CommandGraph(workspace, [command]), { scratchDir, launcher: true });
    const ok = await build.run();
    await workspace.detach();
    signal.throwIfAborted();
    // The driver has its own words and exit status for a tool that fails or crashes, so it gets to say them.
    const isCompileError = build.failure?.exitStatus === 1 && build.failure.job?.args[0] === '-cc1';
    if (!ok && !isCompileError) return { passThrough: 'one of its tools failed' };
    if (!ok) for (const output of outputs) rmSync(output, { force: true });
    for (const event of events) onEvent(event, opened.color);
    return { status: ok ? 0 : 1 };
  } finally {
    rmSync(scratchDir, { recursive: true, force: true });
    if (workspace.stateDir !== scratchDir) workspace.saveState();
    await workspace.close();
  }
}

function jobsFrom(text: string | undefined): number | undefined {
  if (!text) return undefined;
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new Problem(`"${text}" is not a number of jobs`, {
    where: 'OFFLOAD_JOBS',
    fix: 'Give a whole number, 1 or more.',
  });
}
