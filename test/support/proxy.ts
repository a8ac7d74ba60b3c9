import { once } from 'node:events';
import { connect, createSecureServer, createServer } from 'node:http2';
import { createServer as createTcpServer } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

export const CODE = {
  INVALID_ARGUMENT: 3,
  NOT_FOUND: 5,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
};

async function listen(server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(close);
  return { port: server.address().port, sockets, close };
}

/** It accepts connections, and never says a byte. */
export function silentServer() {
  return listen(createTcpServer((socket) => socket.resume()));
}

/**
 * Stands in front of a real server. `fault` sees each call, and may give:
 * `{ code, message }` to refuse it, `{ silent: true }` to swallow it, `{ delay }` or `{ until }` to hold it back,
 * `{ cut: true }` to hang up after the first response, or `{ rewrite }` to change each response's bytes.
 */
export async function proxyTo({ port }, fault = () => undefined, tls = undefined) {
  const upstream = connect(`http://127.0.0.1:${port}`, { maxSessionMemory: 1000 }).on('error', () => {});
  const server = tls
    ? createSecureServer({ ...tls, maxSessionMemory: 1000 })
    : createServer({ maxSessionMemory: 1000 });
  const calls = [];
  server.on('stream', async (stream, headers) => {
    stream.on('error', () => {});
    const call = { method: headers[':path'].split('/').at(-1), headers, request: Buffer.alloc(0), bytes: 0 };
    calls.push(call);
    const plan = fault(call) ?? {};
    if (plan.delay || plan.until) await (plan.until ?? pause(plan.delay));
    if (plan.silent || stream.destroyed || upstream.destroyed) return;
    if (plan.code) return refuse(stream, plan);
    stream.on('data', (chunk) => {
      if (call.bytes < 1000) call.request = Buffer.concat([call.request, chunk]);
      call.bytes += chunk.length;
    });
    forward(stream, upstream.request({ ...headers, ':scheme': 'http' }), plan);
  });
  const listening = await listen(server);
  onTestFinished(() => upstream.destroy());
  const of = (...methods) => calls.filter((call) => methods.includes(call.method));
  return { ...listening, url: `grpc://127.0.0.1:${listening.port}`, calls, of };
}

function refuse(stream, { code, message = 'refused' }) {
  const status = { 'grpc-status': code, 'grpc-message': encodeURIComponent(message) };
  stream.resume().respond({ 'content-type': 'application/grpc', ...status }, { endStream: true });
}

function forward(stream, request, { rewrite = (bytes) => bytes, cut }) {
  let trailers = {};
  let pending = Buffer.alloc(0);
  stream.pipe(request.on('error', () => stream.destroy()));
  stream.on('close', () => request.destroy()).on('wantTrailers', () => stream.sendTrailers(trailers));
  request.on('trailers', (given) => {
    trailers = given;
  });
  request.on('response', (headers) => {
    const endStream = 'grpc-status' in headers;
    if (!stream.destroyed) stream.respond(headers, { endStream, waitForTrailers: !endStream });
  });
  // A message is a flag, four bytes of length, and its bytes.
  request.on('data', (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 5 && pending.length >= 5 + pending.readUInt32BE(1) && stream.writable) {
      const end = 5 + pending.readUInt32BE(1);
      const message = rewrite(Buffer.from(pending.subarray(5, end)));
      const head = Buffer.alloc(5);
      head.writeUInt32BE(message.length, 1);
      stream.write(Buffer.concat([head, message]));
      pending = pending.subarray(end);
      if (cut) trailers = { 'grpc-status': CODE.UNAVAILABLE };
      if (cut) stream.end();
    }
  });
  request.on('end', () => stream.end());
}

/** Protobuf by hand, so that it checks the product's field numbers. A number is a varint, and a list a message. */
export function message(...fields) {
  const varint = (value) => (value < 128 ? [value] : [(value % 128) | 128, ...varint(Math.floor(value / 128))]);
  const bytes = fields.flatMap(([number, value]) => {
    if (typeof value === 'number') return [number << 3, ...varint(value)];
    const inner = message(...value);
    return [(number << 3) | 2, ...varint(inner.length), ...inner];
  });
  return Buffer.from(bytes);
}

/** A fault that gives the server other capabilities. */
export function claiming({ digest = 1, uploads = 1, batch = 0, blob = 0, workers = 1, major = 2, minor = 0 }) {
  const fields = (values) => Object.entries(values).map(([number, value]) => [Number(number), value]);
  const version = fields({ 1: major, 2: minor });
  const cache = fields({ 1: digest, 2: fields({ 1: uploads }), 4: batch, 8: blob });
  const bytes = message(...fields({ 1: cache, 2: fields({ 1: digest, 2: workers }), 4: version, 5: version }));
  return ({ method }) => method === 'GetCapabilities' && { rewrite: () => bytes };
}
