import { existsSync, realpathSync, rmSync } from 'node:fs';
import { relative } from 'node:path';
import {
  Build,
  BuildLog,
  type BuildResult,
  type Command,
  CommandGraph,
  type CommandResult,
  type Environment,
  findProgram,
  makeScratch,
  messageOf,
  Problem,
  type Reader,
  removeAbandonedScratch,
  type Scope,
  shortName,
} from '@offload/core';
import type { Driver, OpenedCommand, PassThrough, Plugin } from '@offload/plugin';
import { evaluateConfig } from '../config/load.ts';
import { pluginsOf } from '../config/schema.ts';
import { driversOf, firstAnswer } from '../targets/drivers.ts';
import { isPluginFault } from '../targets/plugin-calls.ts';
import type { LauncherCall, RemoteEvent } from './launcher-call.ts';
import type { BuildEvent, BuiltIns } from './options.ts';
import { yieldingTo } from './other-cache.ts';
import { REPORT_FOLDER, reportCompile, reportPassThrough } from './read-report.ts';
import { keepCall } from './replay.ts';
import { type Session, withSession } from './session.ts';
import { followSignal } from './signals.ts';
import { launcherNotes, leavesUploads, UploadQueue } from './upload-queue.ts';
import { WholeCommand } from './whole-command.ts';

export interface LaunchOptions {
  /** As the caller made it. */
  call: Omit<LauncherCall, 'version'>;
  /** With the launcher's options in their variables. */
  env: Environment;
  signal: AbortSignal;
  /** The project's headers to precompile, in place of those in `OFFLOAD_PRECOMPILE`. Any turns preambles on. */
  precompile?: readonly string[] | undefined;
  /** The ccache or sccache that gets the command if it passes through. */
  cacheBehind?: string | undefined;
  /** The command that makes the uploads which a launcher leaves behind. */
  uploader: readonly string[];
  /** `at` is when it happened, since 1970. `color` says that the command itself asks for colours. */
  onEvent(event: (BuildEvent | RemoteEvent) & { at: number }, color: boolean): void;
}

/** The command's exit status, or why the caller should run it as it is. */
export type Launched = { status: number } | Passed;

/** `unknownProgram` is the path of one that no driver knows. */
type Passed = PassThrough & { unknownProgram?: string | undefined };

const DESCRIPTOR = /(?:^|[=,@]|^-\w+)\/(?:dev\/(?:std(?:in|out|err)$|fd\/)|proc\/(?:self|thread-self|\d+)\/)/;

/** Runs one compiler command of another build tool through the same graph and cache as a project's commands. */
export async function launchCommand(
  argv: readonly string[],
  options: LaunchOptions,
  builtIns: BuiltIns,
): Promise<Launched> {
  // The process is the launcher's alone, so an error that nothing catches is trouble of ours too.
  const { signal, abort, release } = followSignal(options.signal);
  process.on('uncaughtException', abort);
  try {
    return await launchInSession(argv, { ...options, signal }, builtIns);
  } catch (error) {
    if (options.signal.aborted || !(signal.aborted || isPluginFault(error))) throw error;
    return { passThrough: messageOf(signal.aborted ? signal.reason : error) };
  } finally {
    process.off('uncaughtException', abort);
    release();
  }
}

function launchInSession(
  argv: readonly string[],
  {
    call,
    env,
    signal,
    onEvent,
    cacheBehind,
    uploader,
    precompile = env.OFFLOAD_PRECOMPILE?.split(',').filter(Boolean) ?? [],
  }: LaunchOptions,
  builtIns: BuiltIns,
): Promise<Launched> {
  // They are held back, since a command that is passed on after all says everything itself.
  const events: (BuildEvent & { at: number })[] = [];
  const remoteExec = env.OFFLOAD_REMOTE_EXEC === '1';
  const exact = env.OFFLOAD_PREAMBLE !== '1' && precompile.length === 0;
  const reports = env[REPORT_FOLDER];
  const options = {
    env,
    signal,
    remoteExec,
    exact,
    jobs: jobsFrom(env.OFFLOAD_JOBS),
    onEvent: (event: BuildEvent) => void events.push({ ...event, at: Date.now() }),
  };

  async function launch(session: Session): Promise<Launched> {
    const { checkout, machine, request } = session;
    removeAbandonedScratch();
    const scratchDir = makeScratch();
    const { store } = machine.cache;
    const notesDir = store?.open() ? `${store.folder}/launcher` : undefined;
    try {
      checkout.openState(notesDir ? `${notesDir}/${shortName(checkout.root)}` : scratchDir);
      const plugins = await pluginsFor(session, builtIns);
      await session.adopt(plugins, { notesDir: notesDir && launcherNotes(notesDir, env) });
      if (machine.remoteStore && leavesUploads(env)) machine.remoteStore.held = [];
      const [reader, start] = [session.reader(), Date.now()];
      const opened = await open(argv, precompile, session, reader, driversOf(plugins));
      // Behind another cache, the command would come back to us for ever.
      if ('passThrough' in opened) return cacheBehind ? { passThrough: opened.passThrough } : opened;

      const own = { ...call, version: builtIns.version };
      const isSure = (): boolean => !reader.hasAsked && !checkout.validator.firstChangeSince(reader.reads(), start);
      const yielding = yieldingTo(cacheBehind, opened, session);
      // An answer for the whole command would report nothing.
      const whole = reports || reader.hasAsked ? undefined : await WholeCommand.of(session, own, yielding);
      const hit = await whole?.restore();
      if (hit) {
        const reads = [...reader.reads(), ...hit.reads];
        if (isSure()) keepCall(session, own, opened, { ...hit, reads, baseDir: env.OFFLOAD_BASE_DIR });
        for (const event of [...events, hit.job, ...hit.diagnostics])
          onEvent({ at: Date.now(), ...event }, opened.color === true);
        return { status: 0 };
      }

      const { ok, failure, result } = await run(yielding, session, scratchDir);
      // A replay would report nothing.
      if (ok && isSure() && !reports && result?.record && result.reusableWhile && !result.notice) {
        const reads = [...new Set([...reader.reads(), ...result.reusableWhile])];
        const diagnostics = events.filter((event) => event.type === 'diagnostic');
        const kept = { reads, diagnostics, outputs: result.record.outputs, baseDir: env.OFFLOAD_BASE_DIR };
        keepCall(session, own, opened, kept);
        whole?.keep(kept, result.jobs);
      }
      if (reports && opened.source) reportCompile(reports, checkout, opened.outputs, result, scratchDir);
      await machine.detach();
      signal.throwIfAborted();
      if (!ok && !(failure?.job && opened.speaksForCompiler?.(failure.job, failure.exitStatus)))
        return { passThrough: failure?.notice ?? 'one of its tools failed' };
      for (const output of (failure?.job && opened.removedOnFailure?.(failure.job)) ?? [])
        rmSync(output, { force: true });
      for (const event of events) onEvent(event, opened.color === true);
      return { status: failure?.exitStatus ?? 0 };
    } finally {
      rmSync(scratchDir, { recursive: true, force: true });
      if (notesDir) checkout.saveState(request);
    }
  }
  const counting = async (session: Session): Promise<Launched> => {
    const launched = await launch(session);
    await settleRemote(session, uploader, (event) => onEvent({ ...event, at: Date.now() }, false));
    if ('status' in launched) return launched;
    session.machine.cache.count(launched);
    if (reports) reportPassThrough(reports, session.checkout, argv);
    for (const event of events) if (event.type === 'notice') onEvent(event, false);
    return launched;
  };
  return withSession(options, builtIns, counting, { isLauncher: true });
}

/** Hands the uploads on, and tells what the server cost and what went wrong with earlier uploads. */
async function settleRemote(
  { machine: { cache, remoteStore }, request }: Scope,
  uploader: readonly string[],
  emit: (event: BuildEvent | RemoteEvent) => void,
): Promise<void> {
  const traffic = remoteStore?.takeTraffic();
  if (!traffic || !cache.store) return;
  const queue = remoteStore?.held?.length ? UploadQueue.for(cache.store, request.env) : undefined;
  for (const message of queue?.takeWarnings() ?? []) emit({ type: 'notice', message });
  await queue?.add(remoteStore?.held ?? [], uploader, request.env);
  emit({ type: 'remote', ...traffic, queue: queue?.folder });
}

/** `OFFLOAD_CONFIG` names a config whose plugins serve the launcher too. */
async function pluginsFor(session: Session, { plugins }: BuiltIns): Promise<readonly Plugin[]> {
  const path = session.request.env.OFFLOAD_CONFIG;
  if (!path) return plugins;
  const reader = session.reader();
  const file = relative(reader.root, path);
  if (!reader.isFile(file)) throw new Problem(`${path} is not a file`, { where: 'OFFLOAD_CONFIG' });
  return pluginsOf(await evaluateConfig(file, session.selection.profile, reader, session.request.env), file, plugins);
}

async function open(
  [name = '', ...args]: readonly string[],
  precompile: readonly string[],
  session: Session,
  reader: Reader,
  drivers: readonly Driver[],
): Promise<OpenedCommand | Passed> {
  const { env } = session.selection;
  // Without a cache, each command would make its preambles and clang's plugin anew.
  const exact = session.selection.exact || !session.machine.cache.store?.open();
  if (env.OFFLOAD_BASE_DIR && !existsSync(env.OFFLOAD_BASE_DIR))
    return { passThrough: `--base-dir or OFFLOAD_BASE_DIR names ${env.OFFLOAD_BASE_DIR}, which does not exist` };
  const baseDir = env.OFFLOAD_BASE_DIR ? realpathSync(env.OFFLOAD_BASE_DIR) : undefined;
  // Such a file may be there to be read only once, and only by the caller's own child.
  const stream = args.find(
    (arg) => DESCRIPTOR.test(arg) || (arg.startsWith('@') && reader.peek(arg.slice(1)) === 'other'),
  );
  if (stream !== undefined) return { passThrough: `${stream} is not a file` };
  const program = findProgram(name, env.PATH, reader);
  const command = program === undefined ? undefined : { program, args, env, exact, precompile, baseDir };
  const opened = command && (await firstAnswer(drivers, async (driver) => driver.open?.(command, reader)));
  return opened ?? { passThrough: `${name} is not a compiler that we know`, unknownProgram: program };
}

async function run(
  { outputs, source, plan }: OpenedCommand,
  scope: Scope,
  scratchDir: string,
): Promise<BuildResult & { result: CommandResult | undefined }> {
  const command: Command = { target: outputs[0], step: 'compile', source, recipe: null, needs: [], outputs, plan };
  // The caller decides what is out of date, by mtimes. So only the jobs' history is kept, and each output is written anew.
  const graph = new CommandGraph(scope.checkout, [command], new BuildLog(scope.checkout.stateDir));
  let result: CommandResult | undefined;
  const onOpened = (_: Command, own: CommandResult): void => {
    result = own;
  };
  return { ...(await new Build(scope, graph, { scratchDir, isLaunched: true, onOpened }).run()), result };
}

function jobsFrom(text: string | undefined): number | undefined {
  if (!text) return undefined;
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new Problem(`"${text}" is not a number of jobs`, {
    where: 'OFFLOAD_JOBS',
    fix: 'Give a whole number, 1 or more.',
  });
}
