// Keeps a job's outputs under the output of a quicker job too, which outlasts more edits than the job's own key.
import { type Digest, sizeOf } from '../disk/digest.ts';
import { emptyRecord, type JobRecord } from '../disk/record.ts';
import { gistOf } from '../model/diagnostics.ts';
import type { Job } from '../model/graph.ts';
import { hintKey, type KeyParts, keyOf } from '../store/key.ts';
import type { Scope } from './scope.ts';

/** A run of a job's fingerprint. */
export interface Fingerprint {
  job: Job;
  record: JobRecord;
  reads: Digest[];
  /** The key of the job that it stands for. */
  parts: KeyParts;
  /** Where that job's outputs are kept for this fingerprint. */
  key: Digest;
}

/** A job's hint is this, or else the gist of a message that made the quick way useless last time. */
export const FINGERPRINT_PAYS = 'the fingerprint pays';

export function fingerprintPays({ fingerprint }: Job, { outputs: [output] }: JobRecord): boolean {
  return !!fingerprint && !!output && sizeOf(output.digest) >= fingerprint.fromBytes;
}

/** The outputs are those of an earlier run. What was read and said is the fingerprint's, and so up to date. */
export function recallBy({ machine: { cache }, checkout }: Scope, job: Job, print: Fingerprint): JobRecord | undefined {
  const earlier = cache.recall(print.key, checkout.validator, () => true);
  const outputs = job.outputs.flatMap(
    (name, index) => print.record.outputs[print.job.outputs.indexOf(name)] ?? earlier?.outputs[index] ?? [],
  );
  if (outputs.length < job.outputs.length) return undefined;
  const hit = { ...print.record, outputs };
  cache.keep(keyOf(print.parts), checkout.validator, hit);
  cache.share(keyOf(print.parts), hit);
  return hit;
}

/** After a job has run. It also leaves the hint for the job's next miss. */
export function keepBy(
  { machine: { cache }, checkout: { validator } }: Scope,
  print: Fingerprint | undefined,
  { job, parts, record, reads }: Omit<Fingerprint, 'key'>,
): void {
  // What only the job says has a position in the source, which the fingerprint doesn't hold.
  const agrees = print?.record.stderr === record.stderr && print.record.stdout === record.stdout;
  if (agrees && !validator.firstChange([...print.reads, ...reads]))
    cache.keep(print.key, validator, { ...emptyRecord(), outputs: record.outputs });
  const saidByBoth = new Set(print?.record.stderr.split('\n'));
  const saidAlone = print ? record.stderr.split('\n').filter((line) => !saidByBoth.has(line)) : [];
  cache.saveHint(
    hintKey(parts),
    agrees && fingerprintPays(job, record) ? FINGERPRINT_PAYS : gistOf(saidAlone.join('\n')),
  );
}
