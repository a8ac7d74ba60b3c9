import { Server } from 'node:net';
import { expect, test, vi } from 'vitest';
import { lock } from './lock.ts';

test("a lock's name fills a socket's address, so that no version of Node pads it in its own way", async () => {
  const listen = vi.spyOn(Server.prototype, 'listen');
  (await lock(`test ${process.pid}`))();
  const [address] = listen.mock.calls[0];
  // With NULs, as Node 20 did for released versions.
  expect([address.length, address.replaceAll('\0', '.')]).toEqual([108, expect.stringMatching(/^\.offload-\w+\.+$/)]);
});
