import type { Messages } from './protocol.ts';

const SHA256 = 1;
/** Small enough for any server, and for a slow line to answer promptly. */
const BATCH_BYTES = 1 << 18;

/** What a server can do for us. */
export interface Capabilities {
  /** Of the API's version 2. */
  minorVersion: number;
  takesUploads: boolean;
  executes: boolean;
  batchBytes: number;
  blobBytes: number;
}

/** Throws if it can do nothing. */
export function capabilitiesFrom({ cache, execution, low, high }: Messages['Capabilities']): Capabilities {
  if ((low?.major ?? 2) > 2 || (high?.major ?? 2) < 2) throw new Error('it does not speak version 2 of the API');
  if (!cache) throw new Error('it has no cache');
  if (!cache.digestFunctions.includes(SHA256)) throw new Error('it does not take SHA-256 digests');
  return {
    minorVersion: (high?.major ?? 2) > 2 ? Number.POSITIVE_INFINITY : (high?.minor ?? 0),
    takesUploads: cache.updates?.enabled ?? false,
    executes: !!execution?.enabled && [execution.digestFunction, ...execution.digestFunctions].includes(SHA256),
    batchBytes: Math.min(cache.maxBatchSize || BATCH_BYTES, BATCH_BYTES),
    blobBytes: cache.maxBlobSize || Number.POSITIVE_INFINITY,
  };
}
