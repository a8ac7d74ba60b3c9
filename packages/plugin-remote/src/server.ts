import { setTimeout as pause } from 'node:timers/promises';
import type { RemoteRequest } from '@offload/plugin';
import { type Capabilities, capabilitiesFrom } from './capabilities.ts';
import { Channel } from './channel.ts';
import { describeFault, Glitch, Miss, mayPass } from './faults.ts';
import { Note, PAUSE_MS } from './note.ts';
import type { Messages, Method, Response } from './protocol.ts';
import type { ServerSettings } from './settings.ts';
import { WaitBudget } from './wait-budget.ts';

/** They are given up one by one, but the others need the cache. */
type Service = 'cache' | 'upload' | 'execution';

export type Context = Pick<RemoteRequest, 'lasting' | 'notesDir' | 'signal' | 'warn'>;

const BACKOFF_MS = [50, 200, 800];
const WITHOUT: Record<Service, string> = {
  cache: 'building without',
  upload: 'not uploading to',
  execution: 'not sending jobs to',
};

/** A server that may misbehave: each operation on it ends, with a result or with nothing. */
export class Server {
  readonly settings: ServerSettings;
  readonly budget: WaitBudget;
  readonly #context: Context;
  readonly #note: Note | undefined;
  readonly #knownToFail: boolean;
  readonly #waitedBefore: number;
  readonly #stoppedUntil = new Map<Service, number>();
  /** Executions have their own, since they could fill a connection's streams for minutes. */
  readonly #channels = new Map<'data' | 'execution', Channel>();
  #capabilities: Promise<Capabilities> | undefined;

  constructor(settings: ServerSettings, context: Context) {
    this.settings = settings;
    this.#context = context;
    this.#note = context.notesDir ? new Note(context.notesDir, settings.url) : undefined;
    this.#knownToFail = this.#note?.has('warned') ?? false;
    this.budget = new WaitBudget(settings.timeoutMs, () => {
      this.stop('cache', `it kept us waiting for ${settings.timeoutMs / 1000} s`);
      this.#note?.write('silent');
    });
    this.#waitedBefore = Number(this.#note?.read('waited')) || 0;
    this.budget.spentMs = this.#waitedBefore;
    context.signal?.addEventListener('abort', this.close);
    if (this.#note?.has('stalled')) this.#stoppedUntil.set('execution', Number.POSITIVE_INFINITY);
    if (this.#note?.has('silent') || context.signal?.aborted) this.close();
  }

  offers(service: Service): boolean {
    return [service, 'cache' as const].every((name) => performance.now() >= (this.#stoppedUntil.get(name) ?? 0));
  }

  /** Runs an operation, and again if its fault may pass. If it still fails, the service is given up. */
  async attempt<T>(
    service: Service,
    operation: (capabilities: Capabilities) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T | undefined> {
    const backoff = this.#knownToFail ? [] : [...BACKOFF_MS];
    const isWanted = (): boolean => this.offers(service) && !signal?.aborted;
    while (isWanted()) {
      try {
        return await operation(await this.#learnCapabilities());
      } catch (error) {
        if (!isWanted()) break;
        if (error instanceof Miss) {
          if (error.message) this.warn(`${this.settings.url} ${error.message}`);
          break;
        }
        const ms = mayPass(error) ? backoff.shift() : undefined;
        if (ms === undefined) this.stop(service, describeFault(error, this.settings));
        else await this.budget.watch(pause(ms * (0.75 + Math.random() / 2)), 0);
      }
    }
    return undefined;
  }

  /** A call with one response. */
  ask<M extends Method>(method: M, requests: Messages[M] | AsyncIterable<Messages[M]>): Promise<Response<M>> {
    const responses = this.stream(method, Symbol.asyncIterator in requests ? requests : [requests]);
    const answer = async (): Promise<Response<M>> => {
      let last: Response<M> | undefined;
      for await (const response of responses) last = response;
      if (!last) throw new Glitch(`it gave no answer to ${method}`);
      return last;
    };
    return this.budget.watch(answer());
  }

  /** The caller sees to it that the wait budget watches it. */
  stream<M extends Method>(
    method: M,
    requests: Iterable<Messages[M]> | AsyncIterable<Messages[M]>,
    signal?: AbortSignal,
  ): AsyncGenerator<Response<M>> {
    if (!this.offers('cache')) throw new Miss();
    const purpose = method === 'Execute' || method === 'WaitExecution' ? 'execution' : 'data';
    const channel = this.#channels.get(purpose) ?? new Channel(this.settings);
    this.#channels.set(purpose, channel);
    return channel.call(method, requests, signal);
  }

  /** A launcher says nothing that the one before it has said. */
  warn(message: string): void {
    if (!this.#note?.has('warned')) {
      this.#context.warn(message);
      this.#note?.write('warned');
    }
  }

  reportStall(): void {
    this.warn(`no worker finished a job in ${this.settings.timeoutMs / 1000} s, so jobs run here until one does`);
    this.#note?.write('stalled');
  }

  stop(service: Service, cause: string): void {
    if (!this.offers(service)) return;
    this.warn(`${WITHOUT[service]} ${this.settings.url}: ${cause}`);
    this.#stoppedUntil.set(service, this.#context.lasting ? performance.now() + PAUSE_MS : Number.POSITIVE_INFINITY);
    if (service === 'cache') this.#hangUp();
  }

  readonly close = (): void => {
    this.#context.signal?.removeEventListener('abort', this.close);
    if (this.budget.spentMs !== this.#waitedBefore) this.#note?.write('waited', `${this.budget.spentMs}`);
    this.#stoppedUntil.set('cache', Number.POSITIVE_INFINITY);
    this.#hangUp();
  };

  #hangUp(): void {
    for (const channel of this.#channels.values()) channel.close();
    this.#channels.clear();
    this.#capabilities = undefined;
    this.budget.close();
  }

  #learnCapabilities(): Promise<Capabilities> {
    if (!this.#capabilities) {
      this.#capabilities = this.ask('GetCapabilities', { instance: this.settings.instance }).then(capabilitiesFrom);
      this.#capabilities.catch(() => {
        this.#capabilities = undefined;
      });
    }
    return this.#capabilities;
  }
}
