import { Heap } from './heap.ts';

export type Release = () => void;

/** Permits to run a process, shared with other programs. */
export interface Tokens {
  /** Gives a token if one is free right now. */
  take(): Promise<Release | undefined>;
}

export interface SlotRequest {
  priority: number;
  /** The peak memory to expect. `Infinity` runs the job alone. */
  memory: number;
  signal?: AbortSignal;
}

export interface SlotLimits {
  count: number;
  freeMemory(): number;
  tokens?: Tokens;
}

interface Waiter extends SlotRequest {
  grant(release: Release): void;
}

const TOKEN_POLL_MS = 10;

/** Decides which process starts next: the most urgent one, once a core, enough memory and a token are free. */
export class Slots {
  readonly #waiting = new Heap<Waiter>();
  readonly #running = new Set<Waiter>();
  readonly #limits: SlotLimits;
  #budget = 0;
  #admitting = false;

  constructor(limits: SlotLimits) {
    this.#limits = limits;
  }

  async use<T>(request: SlotRequest, work: () => Promise<T>): Promise<T> {
    const release = await this.#acquire(request);
    try {
      return await work();
    } finally {
      release();
    }
  }

  #acquire(request: SlotRequest): Promise<Release> {
    const { signal } = request;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abandon = (): void => {
        reject(signal?.reason);
        this.#wake();
      };
      const grant = (release: Release): void => {
        signal?.removeEventListener('abort', abandon);
        resolve(release);
      };
      signal?.addEventListener('abort', abandon, { once: true });
      this.#waiting.push({ ...request, grant }, request.priority);
      this.#wake();
    });
  }

  /** Waits a turn of the event loop, so that the jobs which a finished one makes ready can compete for its slot. */
  #wake(): void {
    if (this.#admitting) return;
    this.#admitting = true;
    setImmediate(() => void this.#admit());
  }

  async #admit(): Promise<void> {
    const { tokens } = this.#limits;
    while (this.#next()) {
      const giveBack = tokens ? await tokens.take() : () => {};
      const waiter = giveBack && this.#next();
      if (waiter) {
        this.#waiting.pop();
        this.#running.add(waiter);
        waiter.grant(() => {
          this.#running.delete(waiter);
          giveBack();
          this.#wake();
        });
      } else if (giveBack) giveBack();
      else await new Promise((resolve) => setTimeout(resolve, TOKEN_POLL_MS));
    }
    this.#admitting = false;
  }

  /** The first waiter, if it fits. Smaller ones don't pass it, or a large job could starve. */
  #next(): Waiter | undefined {
    while (this.#waiting.peek()?.signal?.aborted) this.#waiting.pop();
    const waiter = this.#waiting.peek();
    if (!waiter || this.#running.size >= this.#limits.count) return undefined;
    if (this.#running.size === 0) {
      this.#budget = this.#limits.freeMemory();
      return waiter;
    }
    const wanted = [...this.#running].reduce((sum, { memory }) => sum + memory, waiter.memory);
    return wanted <= this.#budget ? waiter : undefined;
  }
}
