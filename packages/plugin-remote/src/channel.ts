import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { subscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { Readable, type Writable } from 'node:stream';
import { Client, credentials, Metadata } from '@grpc/grpc-js';
import { decode, encode, METADATA_HEADER, METHODS, type Messages, type Method, type Response } from './protocol.ts';
import type { ServerSettings } from './settings.ts';

const OPTIONS = {
  // We retry whole operations ourselves.
  'grpc.enable_retries': 0,
  'grpc.initial_reconnect_backoff_ms': 100,
  // It would cost a DNS query for TXT records.
  'grpc.service_config_disable_resolution': 1,
  'grpc.use_local_subchannel_pool': 1,
  'grpc.max_receive_message_length': 64 << 20,
  // With HTTP/2's 64 KB, a download from far away crawls.
  'grpc-node.flow_control_window': 4 << 20,
};

// grpc-js never ends a socket that is still connecting or shaking hands, and that one would keep the process alive.
const socketsOfCaller = new AsyncLocalStorage<Set<Socket>>();
subscribe('net.client.socket', (message) => {
  const { socket } = message as { socket: Socket };
  const sockets = socketsOfCaller.getStore();
  sockets?.add(socket.once('close', () => sockets.delete(socket)));
});

/** One gRPC connection. */
export class Channel {
  readonly #client: Client;
  readonly #metadata = new Metadata();
  readonly #open = new Set<{ cancel(): void }>();
  readonly #sockets = new Set<Socket>();

  constructor({ address, tls, headers }: ServerSettings) {
    const security = tls ? credentials.createSsl(tls.ca, tls.key, tls.cert) : credentials.createInsecure();
    this.#client = new Client(`dns:${address}`, security, OPTIONS);
    const about = { tool: { name: 'offload-build' }, invocation: randomUUID() };
    this.#metadata.set(METADATA_HEADER, encode('RequestMetadata', about));
    for (const [name, value] of headers) this.#metadata.add(name, value);
  }

  /** On the wire, every kind of call is a stream each way. */
  async *call<M extends Method>(
    method: M,
    requests: Iterable<Messages[M]> | AsyncIterable<Messages[M]>,
    signal?: AbortSignal,
  ): AsyncGenerator<Response<M>> {
    signal?.throwIfAborted();
    const [service, response] = METHODS[method];
    const stream = socketsOfCaller.run(this.#sockets, () =>
      this.#client.makeBidiStreamRequest(
        `/${service}/${method}`,
        (request: Messages[M]) => encode(method, request),
        (bytes) => decode(response, bytes),
        this.#metadata,
      ),
    );
    const source = Readable.from(requests, { highWaterMark: 1 });
    const cancel = (): void => stream.cancel();
    const sink: Writable = stream.on('error', () => {});
    source.on('error', (error) => sink.destroy(error)).pipe(sink);
    signal?.addEventListener('abort', cancel);
    this.#open.add(stream);
    try {
      yield* stream;
    } finally {
      this.#open.delete(stream);
      signal?.removeEventListener('abort', cancel);
      source.destroy();
      cancel();
    }
  }

  close(): void {
    for (const stream of this.#open) stream.cancel();
    this.#client.close();
    for (const socket of this.#sockets) socket.destroy();
  }
}
