import { status } from '@grpc/grpc-js';
import { messageOf } from '@offload/plugin';
import type { Status } from './protocol.ts';
import type { ServerSettings } from './settings.ts';

/** The operation has no result, but the server is fit for others. A message, if there is one, is a warning. */
export class Miss extends Error {}

/** Another try may go better. */
export class Glitch extends Error {}

const PASSING = [
  status.CANCELLED,
  status.UNKNOWN,
  status.DEADLINE_EXCEEDED,
  status.RESOURCE_EXHAUSTED,
  status.ABORTED,
  status.INTERNAL,
  status.UNAVAILABLE,
];

export function hasStatus(error: unknown, ...codes: status[]): boolean {
  return codes.includes(Object(error).code);
}

export function mayPass(error: unknown): boolean {
  return error instanceof Glitch || hasStatus(error, ...PASSING);
}

/** For a status that comes inside a message. */
export function throwIfFailed(result: Status | null): void {
  if (!result?.code) return;
  throw Object.assign(new Error(`${status[result.code]}: ${result.message}`), { code: result.code });
}

/** One line without the headers' values, which a server may quote. */
export function describeFault(error: unknown, { headers }: ServerSettings): string {
  const secrets = headers.flatMap(([, value]) => [value, value.split(' ').at(-1) ?? '']).filter(Boolean);
  const text = secrets.reduce((text, secret) => text.replaceAll(secret, '[hidden]'), messageOf(error));
  return (text.split('\n', 1)[0] ?? '').replace(/^\d+ |[. ]*Resolution note:.*/g, '').slice(0, 300);
}
