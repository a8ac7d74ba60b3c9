import { status } from '@grpc/grpc-js';
import { type Content, type Digest, digestOf } from '@offload/plugin';
import pLimit from 'p-limit';
import type { Downloads } from './downloads.ts';
import { hasStatus, Miss } from './faults.ts';
import { toWire } from './protocol.ts';
import type { Server } from './server.ts';
import { contentOf, type Uploads } from './uploads.ts';

/** A new layout gets a new name, and so never meets an old entry. */
const LAYOUT = 'offload-build-entry-1';

/**
 * Our cache entries, kept as the results of actions that never run. The entry is the standard output. The blobs are
 * the output files, so that the server keeps them as long as it keeps the entry.
 */
export class Entries {
  readonly #server: Server;
  readonly #uploads: Uploads;
  readonly #downloads: Downloads;
  readonly #limit = pLimit(32);

  constructor(server: Server, uploads: Uploads, downloads: Downloads) {
    this.#server = server;
    this.#uploads = uploads;
    this.#downloads = downloads;
  }

  get(key: Digest): Promise<Uint8Array | undefined> {
    const server = this.#server;
    const request = {
      instance: server.settings.instance,
      action: toWire(actionFor(key)[0].digest),
      inlineStdout: true,
    };
    return server.attempt('cache', async () => {
      const result = await this.#limit(() => server.ask('GetActionResult', request)).catch((error) => {
        throw hasStatus(error, status.NOT_FOUND) ? new Miss() : error;
      });
      return this.#downloads.printed(result.stdout, result.stdoutDigest);
    });
  }

  async put(key: Digest, bytes: Uint8Array, blobs: readonly Content[], older: readonly Digest[] = []): Promise<void> {
    const server = this.#server;
    const [action, command] = actionFor(key);
    const entry = { digest: digestOf(bytes), bytes };
    const contents = [action, command, entry, ...blobs];

    await server.attempt('upload', async (capabilities) => {
      if (!capabilities.takesUploads) throw new Error('it is read-only; set OFFLOAD_REMOTE_UPLOAD=0 to say so');
      await this.#uploads.ensure(contents, capabilities);
      // Over the hours of a watch, the server may evict them.
      this.#uploads.forget(contents);
      // A server may withhold an entry that names a blob which it has lost.
      const kept = await this.#uploads.present(older);
      const digests = [...new Set([...blobs.map(({ digest }) => digest), ...kept])].sort();
      const outputFiles = digests.map((digest) => ({ name: digest, digest: toWire(digest) }));
      const result = { outputFiles, stdoutDigest: toWire(entry.digest) };
      const request = { instance: server.settings.instance, action: toWire(action.digest), result };
      await this.#limit(() => server.ask('UpdateActionResult', request));
    });
  }
}

function actionFor(key: Digest): [action: Content, command: Content] {
  const command = contentOf('Command', { arguments: [LAYOUT, key] });
  return [contentOf('Action', { command: toWire(command.digest), inputRoot: toWire(digestOf('')) }), command];
}
