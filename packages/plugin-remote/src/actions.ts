import { basename } from 'node:path';
import { status } from '@grpc/grpc-js';
import { type Action, type ActionResult, digestOfJson, type Program } from '@offload/plugin';
import type { Capabilities } from './capabilities.ts';
import type { Downloads } from './downloads.ts';
import { hasStatus, Miss } from './faults.ts';
import type { Caller, Operations } from './operations.ts';
import { fromWire } from './protocol.ts';
import type { Server } from './server.ts';
import type { RemoteTask } from './task.ts';

/** How a program is started on a worker. */
type Start = Pick<RemoteTask, 'argv' | 'env' | 'inputs'>;

/** The compiler's first upload may take this many timeouts before it counts as waiting for a worker. */
const UPLOAD_TIMEOUTS = 8;

/** Runs the engine's actions, with the very program that would have run here. */
export class Actions {
  readonly #server: Server;
  readonly #operations: Operations;
  readonly #downloads: Downloads;
  readonly #trials = new Map<string, Promise<unknown>>();

  constructor(server: Server, operations: Operations, downloads: Downloads) {
    this.#server = server;
    this.#operations = operations;
    this.#downloads = downloads;
  }

  run(action: Action, signal: AbortSignal, onAccepted: () => void): Promise<ActionResult | undefined> {
    // Uploads and trials are shared, so they go on when one action is no longer wanted.
    return new Promise((resolve) => {
      const end = (result?: ActionResult): void => {
        clearTimeout(overdue);
        signal.removeEventListener('abort', leave);
        resolve(result);
      };
      const leave = (): void => end();
      signal.addEventListener('abort', leave);
      const overdue = setTimeout(onAccepted, UPLOAD_TIMEOUTS * this.#server.settings.timeoutMs);
      this.#server
        .attempt('execution', (capabilities) => this.#run(action, capabilities, { signal, onAccepted }), signal)
        .then(end);
    });
  }

  async #run(action: Action, capabilities: Capabilities, caller: Caller): Promise<ActionResult> {
    if (!capabilities.executes) throw new Error('it is a cache without workers');
    const { program, args, outputs, fresh } = action;
    const start = (await this.#isInImage(program, capabilities, caller)) ? installed(program) : shipped(program);
    const argv = [...start.argv, ...args];
    const task = {
      argv,
      outputs,
      fresh,
      env: { ...action.env, ...start.env },
      inputs: { ...action.inputs, ...start.inputs },
    };
    const result = await this.#operations.run(task, capabilities, caller);
    if (result.exitCode !== 0) {
      await this.#checkStarts(start, program, capabilities, caller);
      throw new Miss();
    }
    const [stdout, stderr] = await Promise.all([
      this.#downloads.printed(result.stdout, result.stdoutDigest),
      this.#downloads.printed(result.stderr, result.stderrDigest),
    ]);
    const download = async (output: string, path: string): Promise<boolean> => {
      const digest = result.outputFiles.find(({ name }) => name === output)?.digest;
      return !!digest && this.#downloads.toFile(fromWire(digest), path);
    };
    return { stdout: stdout.toString(), stderr: stderr.toString(), download };
  }

  /** An image's compiler is used only if it and its libraries are ours, byte for byte. */
  async #isInImage(program: Program, capabilities: Capabilities, caller: Caller): Promise<boolean> {
    if (!this.#server.settings.platform.some(([name]) => /image/i.test(name))) return false;
    const files = [program.file, program.loader, ...Object.values(program.libraries)];

    return this.#once(files, caller, async (caller) => {
      const sums = await this.#sumsInImage(
        files.map(({ path }) => path),
        capabilities,
        caller,
      );
      const other = files.find(({ path, digest }) => !sums.includes(`${digest.slice(0, 64)}  ${path}\n`));
      if (other)
        this.#server.warn(`the workers' image lacks this machine's ${other.path}, so the compiler is sent along`);
      return !other;
    });
  }

  async #sumsInImage(paths: string[], capabilities: Capabilities, caller: Caller): Promise<string> {
    const task = { argv: ['/usr/bin/sha256sum', ...paths], env: {}, inputs: {}, outputs: [], fresh: true };
    try {
      const result = await this.#operations.run(task, capabilities, caller);
      return (await this.#downloads.printed(result.stdout, result.stdoutDigest)).toString();
    } catch (error) {
      // What servers say of a program that isn't there. NativeLink's answer also stands for an evicted input.
      if (
        hasStatus(error, status.INTERNAL, status.INVALID_ARGUMENT) ||
        hasStatus(Object(error).cause, status.NOT_FOUND)
      )
        return '';
      throw error;
    }
  }

  /** Tells an error in a source from workers that can't run the program at all, such as those of another CPU. */
  async #checkStarts(start: Start, { file }: Program, capabilities: Capabilities, caller: Caller): Promise<void> {
    const task = { ...start, argv: [...start.argv, '--version'], outputs: [], fresh: true };
    await this.#once(task, caller, async (caller) => {
      const result = await this.#operations.run(task, capabilities, caller);
      if (result.exitCode === 0) return;
      const said = await this.#downloads.printed(result.stderr, result.stderrDigest);
      throw new Error(
        `its workers can't start ${basename(file.path)}: ${said.toString() || `status ${result.exitCode}`}`,
      );
    });
  }

  #once<T>(about: unknown, { onAccepted }: Caller, trial: (caller: Caller) => Promise<T>): Promise<T> {
    const key = digestOfJson(about);
    const outcome = (this.#trials.get(key) as Promise<T> | undefined) ?? trial({ onAccepted });
    this.#trials.set(key, outcome);
    outcome.catch(() => this.#trials.delete(key));
    return outcome;
  }
}

/** With its own loader and libraries, a program needs nothing of the worker but its kernel. */
function shipped({ file, loader, libraries }: Program): Start {
  const path = `tool/bin/${basename(file.path)}`;
  const named = Object.entries(libraries).map(([name, library]) => [`tool/lib/${name}`, library] as const);
  const files = [[path, file] as const, ['tool/loader', loader] as const, ...named];
  return {
    argv: ['tool/loader', '--library-path', 'tool/lib', path],
    env: {},
    inputs: Object.fromEntries(files.map(([name, content]) => [name, { ...content, executable: true }])),
  };
}

/** The digest is there for the server's own cache, since an image's name can come to mean another. */
function installed(program: Program): Start {
  return { argv: [program.file.path], env: { OFFLOAD_TOOL: digestOfJson(program) }, inputs: {} };
}
