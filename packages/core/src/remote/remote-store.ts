import type { Digest } from '../disk/digest.ts';
import { type Fits, type JobRecord, recordsIn, withRecord } from '../disk/record.ts';
import { seal, unseal } from '../disk/sealed.ts';
import type { Validator } from '../disk/validator.ts';
import type { RemoteLevel } from '../store/cache.ts';
import type { Store } from '../store/store.ts';
import type { RemoteCache } from './services.ts';

/** The level behind the store. What it finds passes the same validator, and comes to lie in the store. */
export class RemoteStore implements RemoteLevel {
  readonly #cache: RemoteCache;
  readonly #store: Store;
  readonly #downloads = new Map<Digest, Promise<boolean>>();
  readonly #uploads = new Set<Promise<void>>();

  constructor(cache: RemoteCache, store: Store) {
    this.#cache = cache;
    this.#store = store;
  }

  /** The newest record that holds here. Its outputs stay where they are until something needs them. */
  async recall(key: Digest, validator: Validator, fits: Fits): Promise<JobRecord | undefined> {
    for (const record of (await this.#records(key)).filter(fits)) {
      await Promise.all(record.reads.filter((list) => !validator.facts(list)).map((list) => this.fetch(list)));
      if (!validator.firstChange(record.reads)) return record;
    }
    return undefined;
  }

  /** Brings a blob into the store. */
  fetch(digest: Digest): Promise<boolean> {
    const download =
      this.#downloads.get(digest) ??
      this.#store
        .receive(digest, (draft) => this.#cache.download(digest, draft))
        .finally(() => this.#downloads.delete(digest));
    this.#downloads.set(digest, download);
    return download;
  }

  /** Starts to upload a record whose blobs are in the store. */
  share(key: Digest, record: JobRecord): void {
    if (!this.#cache.uploads) return;
    const digests = blobsOf(record);
    const blobs = digests.map((digest) => ({ digest, path: this.#store.blobPath(digest) }));
    const upload = this.#records(key)
      .then((others) => {
        const records = withRecord(others, record);
        const older = [...new Set(records.flatMap(blobsOf))].filter((digest) => !digests.includes(digest));
        return this.#cache.put(key, Buffer.from(seal({ key, records })), blobs, older);
      })
      .finally(() => this.#uploads.delete(upload));
    this.#uploads.add(upload);
  }

  /** Waits for the uploads. */
  async flush(): Promise<void> {
    await Promise.all(this.#uploads);
  }

  async #records(key: Digest): Promise<JobRecord[]> {
    const entry = await this.#cache.get(key);
    return recordsIn(entry && unseal(entry), key);
  }
}

function blobsOf({ reads, outputs }: JobRecord): Digest[] {
  return [...reads, ...outputs.map((blob) => blob.digest)];
}
