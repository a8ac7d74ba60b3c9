import { status } from '@grpc/grpc-js';
import type { Digest } from '@offload/plugin';
import type { Capabilities } from './capabilities.ts';
import { Glitch, hasStatus, Miss, mayPass, throwIfFailed } from './faults.ts';
import { decode, type Messages, toWire, type WireResult } from './protocol.ts';
import type { Server } from './server.ts';
import { describeTask, type RemoteTask } from './task.ts';
import type { Uploads } from './uploads.ts';

/** Whoever waits for a task. */
export interface Caller {
  signal?: AbortSignal;
  onAccepted(): void;
}

/** Sends tasks to the workers, and waits for their ends. */
export class Operations {
  readonly #server: Server;
  readonly #uploads: Uploads;
  #running = 0;
  #pulse: NodeJS.Timeout | undefined;

  constructor(server: Server, uploads: Uploads) {
    this.#server = server;
    this.#uploads = uploads;
  }

  async run(task: RemoteTask, capabilities: Capabilities, caller: Caller): Promise<WireResult> {
    const { action, contents } = describeTask(task, this.#server.settings, capabilities);
    await this.#uploads.ensure(contents, capabilities);
    caller.onAccepted();
    if (this.#running++ === 0) this.#takePulse();
    try {
      const { error, response } = await this.#lastOperation(action, task.fresh, caller.signal);
      throwIfFailed(error);
      const ended = decode('ExecuteResponse', response?.value ?? new Uint8Array());
      if (ended.status?.code === status.DEADLINE_EXCEEDED)
        throw new Miss('ended a job for taking too long, so it runs here');
      throwIfFailed(ended.status);
      if (!ended.result) throw new Glitch('it ended a job without a result');
      return ended.result;
    } catch (error) {
      // The API gives the first for an input that was evicted, and Bazel's worker the second.
      if (!hasStatus(error, status.FAILED_PRECONDITION, status.NOT_FOUND)) throw error;
      this.#uploads.forget(contents);
      throw new Glitch(Object(error).message, { cause: error });
    } finally {
      if (--this.#running === 0) clearInterval(this.#pulse);
    }
  }

  /** Proxies cut streams that are quiet for long. The job goes on, so it is picked up again while that gets anywhere. */
  async #lastOperation(action: Digest, skipCache: boolean, signal?: AbortSignal): Promise<Messages['Operation']> {
    const server = this.#server;
    const request = { instance: server.settings.instance, action: toWire(action), skipCache };
    let updates = server.stream('Execute', [request], signal);
    let name = '';
    for (let quickBreaks = 0; ; updates = server.stream('WaitExecution', [{ name }], signal)) {
      const start = performance.now();
      let fault: unknown = new Glitch('it hung up on a job');
      try {
        for await (const operation of updates) {
          if (operation.done) return operation;
          name = operation.name;
        }
      } catch (error) {
        fault = error;
      }
      quickBreaks = performance.now() - start < 1000 ? quickBreaks + 1 : 0;
      if (!name || !mayPass(fault) || quickBreaks > 2) throw fault;
    }
  }

  /** A job may rightly be silent for minutes, so the wait budget watches small questions in its stead. */
  #takePulse(): void {
    const server = this.#server;
    const { instance, timeoutMs } = server.settings;
    const ask = (): unknown => server.attempt('cache', () => server.ask('GetCapabilities', { instance }));
    this.#pulse = setInterval(ask, timeoutMs / 8);
  }
}
