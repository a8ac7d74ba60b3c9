import { connect, createServer } from 'node:net';
import { shortName } from '../disk/digest.ts';
import type { Release, Tokens } from './slots.ts';

/** Node 20 pads a shorter name to the size of `sun_path`, and later versions don't, so they would take different locks. */
const ADDRESS_BYTES = 108;

// A lock is a bound abstract socket: the kernel frees it when its holder dies, however that happens.
function address(name: string): string {
  return `\0offload-${shortName([process.getuid?.(), name])}`.padEnd(ADDRESS_BYTES, '\0');
}

function tryLock(name: string): Promise<Release | undefined> {
  const waiters: { destroy(): void }[] = [];
  const server = createServer((socket) => waiters.push(socket.on('error', () => {})));
  const release = (): void => {
    server.close();
    for (const socket of waiters) socket.destroy();
  };
  return new Promise((resolve, reject) => {
    server.once('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(undefined) : reject(error),
    );
    server.listen(address(name), () => resolve(release));
  });
}

/** Takes a lock among this user's processes. `onWait` is called once if another holds it. */
export async function lock(name: string, signal?: AbortSignal, onWait?: () => void): Promise<Release> {
  for (let first = true; ; first = false) {
    signal?.throwIfAborted();
    const release = await tryLock(name);
    if (release) return release;
    if (first) onWait?.();
    await new Promise((resolve) => {
      const socket = connect({ path: address(name), signal });
      socket.on('error', () => {}).on('close', resolve);
    });
  }
}

/** One token for each core, shared by all processes that name the same pool. */
export function sharedTokens(pool: string, count: number): Tokens {
  return {
    async take() {
      for (let slot = 0; slot < count; slot++) {
        const release = await tryLock(`${pool} ${slot}`);
        if (release) return release;
      }
      return undefined;
    },
  };
}
