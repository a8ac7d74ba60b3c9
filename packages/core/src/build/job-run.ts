import { copyFileSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { type Digest, digestOfJson, shortName } from '../disk/digest.ts';
import { emptyRecord, type Fits, type JobRecord } from '../disk/record.ts';
import { gistOf, withoutColor } from '../model/diagnostics.ts';
import type { JobEvent, JobLabel } from '../model/events.ts';
import { argumentsOf, type Job, nameOf, tempsReadBy, variablesOf, withFallbacks } from '../model/graph.ts';
import { passingTrouble } from '../model/passing-trouble.ts';
import { dispatch } from '../remote/dispatch.ts';
import { type Executed, type Execution, execute, tempsMadeBy } from '../run/execute.ts';
import { aidName, fingerprintKey, hintKey, type KeyParts, keyOf, keyParts } from '../store/key.ts';
import type { Aid, AidMaker } from './aids.ts';
import { differenceFromPlain } from './difference.ts';
import { FINGERPRINT_PAYS, type Fingerprint, fingerprintPays, keepBy, recallBy } from './fingerprint.ts';
import { type Attempt, type JobContext, type JobOrder, type JobResult, labelOf } from './job-order.ts';
import { describeChange, whyRun } from './reason.ts';
import { newReader, type Scope, siteOf } from './scope.ts';
import { allOrFirstError } from './settle.ts';

const USUAL_MEMORY = 256e6;
const DIFFERS_FROM_CACHE = {
  message: 'the cached result differs from a fresh run',
  fix: 'The fresh result has replaced it. If it differs again, this tool is not repeatable with these flags.',
};

/** Finds a job's result in the cache, or runs it. */
export function settleJob(context: JobContext, order: JobOrder): Promise<JobResult> {
  return new JobRun(context, order).settle();
}

/** For a hit whose blob was evicted or damaged. Running the job again also mends the cache. */
export function rerunJob(context: JobContext, order: JobOrder): Promise<JobResult> {
  return new JobRun(context, order).rerun();
}

type Details = Pick<JobEvent, 'reason' | 'ms' | 'command' | 'remote'>;

class JobRun {
  readonly #context: JobContext;
  readonly #scope: Scope;
  readonly #order: JobOrder;
  readonly #job: Job;
  readonly #attempt: Attempt;
  /** The job's aid, with the temps that it uses, once the job must run. */
  #aid: Job | undefined;

  constructor(context: JobContext, order: JobOrder) {
    this.#context = context;
    this.#scope = context.scope;
    this.#order = order;
    this.#job = order.job;
    this.#attempt = { job: order.job, reads: [], mismatches: [] };
  }

  async settle(): Promise<JobResult> {
    const { dryRun, verify } = this.#context;
    const { temps, history, pendingInput } = this.#order;
    if (pendingInput !== undefined) return this.#plan(pendingInput);

    const { parts } = await this.#key();
    const { hit, remote } = await this.#find(keyOf(parts));
    if (hit && !verify) {
      if (this.#needsFallback(hit)) return this.#fallBack();
      this.#attempt.result = { key: parts, reads: hit.reads, variables: hit.variables };
      return this.#finish('cached', hit, { ms: 0, remote });
    }

    const { validator } = this.#scope.checkout;
    const reason = hit
      ? 'to verify it'
      : whyRun(history[nameOf(this.#job)], parts, variablesOf(this.#job), validator, (name) => temps.has(name));
    if (dryRun) return this.#plan(reason);
    this.#order.onMiss?.();

    const { cache } = this.#scope.machine;
    const { fallback, fingerprint } = this.#job;
    const hint = !verify && (fallback?.sameBytes || fingerprint) ? cache.hint(hintKey(parts)) : '';
    if (hint && fallback?.sameBytes) return this.#fallBackAndLearn(parts, hint);
    const print = hint === FINGERPRINT_PAYS ? await this.#takeFingerprint(reason) : undefined;
    const restored = print && this.#restoreBy(print);
    if (restored) return restored;

    const executed = await this.#run(reason);
    const { status, record } = executed;
    const details = { reason, ms: executed.ms, remote: executed.remote };
    if (hit && !hit.declined && status === 0 && digestOfJson(hit.outputs) !== digestOfJson(record.outputs))
      this.#attempt.mismatches.push({ job: this.#label(this.#job), ...DIFFERS_FROM_CACHE });
    if (fallback && (executed.signal || this.#needsFallback(record))) {
      if (!record.declined) this.#report('ran', details);
      return fallback.sameBytes ? this.#fallBackAndLearn(parts, gistOf(record.stderr)) : this.#fallBack();
    }
    if (verify) await this.#compareWithPlain(executed);
    const result = this.#finish(status === 0 ? 'ran' : 'failed', record, details, status);
    const warnsAgain = hint !== '' && hint !== FINGERPRINT_PAYS && withoutColor(record.stderr).includes(hint);
    if (status === 0 && !warnsAgain) await this.#keepByFingerprint(parts, record, print);
    return result;
  }

  async rerun(): Promise<JobResult> {
    const reason = 'its result is no longer in the cache';
    const { status, record, ms, remote } = await this.#run(reason);
    if (status !== 0 && this.#job.fallback) return this.#fallBack();
    return this.#finish(status === 0 ? 'ran' : 'failed', record, { reason, ms, remote }, status);
  }

  #inputTemps(): string[] {
    return tempsReadBy(this.#job).filter((name) => this.#order.temps.has(name));
  }

  async #key(): Promise<{ parts: KeyParts; declared: Digest[] }> {
    const { temps, indirect } = this.#order;
    const reader = newReader(this.#scope);
    const contents = this.#inputTemps().map((name) => [name, temps.get(name).blob.digest + temps.get(name).indirect]);
    if (indirect) contents.push(['a file that an input embeds', indirect]);
    const parts = await keyParts(this.#job, Object.fromEntries(contents), reader, this.#scope.checkout.version);
    const declared = reader.reads();
    this.#attempt.reads.push(...declared);
    return { parts, declared };
  }

  async #find(key: Digest): Promise<{ hit?: JobRecord | undefined; remote?: true }> {
    const { machine, checkout } = this.#scope;
    if (this.#job.uncached) return {};
    const variables = variablesOf(this.#job);
    const fits: Fits = (record) =>
      (record.outputs.length === tempsMadeBy(this.#job).length || this.#needsFallback(record)) &&
      Object.entries(record.variables).every(([name, text]) => variables[name] === text);
    const local = machine.cache.recall(key, checkout.validator, fits);
    const hit = local ?? (await machine.cache.recallRemotely(key, checkout.validator, fits));
    if (hit) this.#attempt.reads.push(...hit.reads);
    return local ? { hit } : { hit, remote: true };
  }

  #needsFallback({ declined, stdout, stderr }: JobRecord): boolean {
    const { fallback } = this.#job;
    return !!fallback && (declined || new RegExp(fallback.pattern).test(stdout + stderr));
  }

  async #fallBack(): Promise<JobResult> {
    const result = await settleJob(this.#context, { ...this.#order, job: this.#job.fallback?.job ?? this.#job });
    return { ...result, attempts: [this.#attempt, ...result.attempts] };
  }

  /** For as long as the fallback says `gist` too, this job would only say it first. */
  async #fallBackAndLearn(parts: KeyParts, gist: string): Promise<JobResult> {
    const result = await this.#fallBack();
    this.#scope.machine.cache.saveHint(hintKey(parts), withoutColor(result.record.stderr).includes(gist) ? gist : '');
    return result;
  }

  /** Gives nothing if the fingerprint can't stand for this job. */
  async #takeFingerprint(reason: string): Promise<Fingerprint | undefined> {
    const job = this.#job.fingerprint?.job;
    if (!job || this.#scope.machine.workers) return undefined;
    const run = new JobRun(this.#context, { ...this.#order, job });
    const { status, record, ms } = await run.#run(reason);
    if (!record.declined) run.#report('ran', { reason, ms });
    const { parts } = await this.#key();
    const { volatile, reads } = run.#attempt;
    const { validator } = this.#scope.checkout;
    // A watch may have seen an edit meanwhile, and then the two jobs are not about the same files.
    const isCurrent = !validator.firstChange([...reads, ...this.#attempt.reads]);
    if (status !== 0 || volatile || record.salt || !isCurrent || this.#needsFallback(record)) return undefined;
    return { job, parts, record, reads, key: fingerprintKey(parts, this.#order.command.source, record.outputs[0]) };
  }

  #restoreBy(print: Fingerprint): JobResult | undefined {
    const hit = recallBy(this.#scope, this.#job, print);
    if (!hit) return undefined;
    this.#attempt.reads.push(...hit.reads);
    this.#attempt.result = { key: print.parts, reads: hit.reads, variables: hit.variables };
    return this.#finish('cached', hit, { ms: 0 });
  }

  async #keepByFingerprint(parts: KeyParts, record: JobRecord, taken: Fingerprint | undefined): Promise<void> {
    if (!this.#job.fingerprint || !this.#scope.machine.cache.store || this.#attempt.volatile) return;
    const pays = fingerprintPays(this.#job, record);
    const print = taken ?? (pays ? await this.#takeFingerprint('so that a later edit can keep its code') : undefined);
    keepBy(this.#scope, print, { job: this.#job, parts, record, reads: this.#attempt.reads });
  }

  /** Runs the last fallback in a folder of its own. Nothing of that run is used or kept. */
  async #compareWithPlain(ours: Executed): Promise<void> {
    const fix = this.#job.fallback?.ifDifferent;
    const plain = withFallbacks(this.#job).at(-1);
    if (fix === undefined || !plain) return;
    const { temps, onJob, after, hooks } = this.#order;
    const folder = `${temps.folder}/${shortName(nameOf(this.#job))}.plain`;
    mkdirSync(folder);
    for (const name of tempsReadBy(plain).filter((name) => temps.has(name)))
      copyFileSync(await temps.place(name), `${folder}/${name}`);
    const aid = await this.#ensure(plain.aid);

    const job = this.#label(this.#job);
    const label = { ...job, id: `${job.id} (plain)`, step: 'verify' };
    const executed = await this.#execute(plain, { folder, aidFolder: aid?.folder, declared: [] }, label);
    let message = differenceFromPlain(ours, executed);
    if (!message && ours.status === 0 && ours.record.outputs[0]?.digest !== executed.record.outputs[0]?.digest) {
      const args = argumentsOf(this.#job, temps.folder, (await this.#ensure(this.#aid))?.folder);
      const plainArgs = argumentsOf(plain, folder, aid?.folder);
      message = await hooks.compare?.({ ...this.#job, args }, { ...plain, args: plainArgs }, newReader(this.#scope));
    }
    rmSync(folder, { recursive: true, force: true });
    const { ms, remote } = executed;
    onJob({ type: 'job', ...label, status: 'ran', reason: 'to compare with the plain job', ms, remote, after });
    if (message) this.#attempt.mismatches.push({ job, message, fix });
  }

  async #ensure(aid: Job | undefined): Promise<Aid | undefined> {
    return aid && this.#context.aids.ensure(aid, { run: this.#runAid, trace: this.#order.hooks.trace });
  }

  /** Another build may evict the aid, or make it anew, under the job. That gets a second try. */
  async #run(reason: string): Promise<Executed> {
    this.#aid = this.#job.aid && (await this.#withTemps(this.#job.aid));
    const aid = await this.#ensure(this.#aid);
    try {
      const executed = await this.#runWith(aid, reason);
      if (!aid?.isLost()) return executed;
    } catch (error) {
      if (!aid?.isLost()) throw error;
    }
    return this.#runWith(await this.#ensure(this.#aid), reason);
  }

  async #withTemps(aid: Job): Promise<Job> {
    const given = { ...aid.given };
    for (const name of aid.uses ?? []) given[name] = readFileSync(await this.#order.temps.place(name));
    return { ...aid, given };
  }

  async #runWith(aid: Aid | undefined, reason: string): Promise<Executed> {
    const { temps } = this.#order;
    const job = this.#job;
    const attempt = this.#attempt;
    temps.makeFolder();
    await allOrFirstError(this.#inputTemps().map((name) => temps.place(name)));
    // Placing may have run an input's job again, so the key is taken now.
    const { parts, declared } = await this.#key();

    if (aid?.objection) {
      const record: JobRecord = { ...emptyRecord(aid.reads), declined: true };
      attempt.volatile = aid.volatile;
      if ((aid.isPutOff || aid.reads.length > 0) && !aid.volatile) this.#keep(parts, record);
      return { status: 1, ms: 0, memory: 0, record };
    }
    const executed = await this.#execute(job, {
      folder: temps.folder,
      aidFolder: aid?.folder,
      aidSaid: aid?.said,
      declared,
    });
    const { record, ms, memory, remote } = executed;
    const volatile = executed.volatile ?? (aid && this.#doubtAbout(aid));
    if (executed.status !== 0) {
      attempt.volatile = passingTrouble({ ...record, status: executed.status });
      return executed;
    }

    const indirect = [record.salt, this.#order.indirect, ...this.#inputTemps().map((name) => temps.get(name).indirect)];
    record.salt = indirect.some(Boolean) ? digestOfJson(indirect) : '';
    if (!volatile && !job.uncached) this.#keep(parts, record);
    attempt.volatile = volatile;
    attempt.reads.push(...record.reads);
    attempt.result = {
      key: parts,
      reads: record.reads,
      variables: record.variables,
      run: { reason, ms: Math.round(ms), ...(!remote && { memory }) },
    };
    return executed;
  }

  /** A job's trace notes what its aid read as that is now, so the aid must not be from another time. */
  #doubtAbout(aid: Aid): string | undefined {
    const change = this.#scope.checkout.validator.firstChange(aid.reads);
    if (change) return describeChange(change);
    return aid.isLost() ? 'another build replaced a file that it read' : aid.volatile;
  }

  #keep(parts: KeyParts, record: JobRecord): void {
    const { cache } = this.#scope.machine;
    const names = tempsMadeBy(this.#job);
    for (const [index, { digest }] of record.outputs.entries())
      cache.store?.addFile(digest, `${this.#order.temps.folder}/${names[index]}`);
    cache.keep(keyOf(parts), this.#scope.checkout.validator, record);
    cache.share(keyOf(parts), record);
  }

  readonly #runAid: AidMaker['run'] = async (job, named, place) => {
    const label = { ...this.#label(job), source: undefined, id: this.#aidId(named) };
    const executed = await this.#execute(job, place, label, named);
    const after = named.aid ? [this.#aidId(named.aid)] : [];
    // If it failed, the fallback will say why in the compiler's own words.
    this.#order.onJob({ type: 'job', ...label, status: 'ran', reason: 'a job needs it', ms: executed.ms, after });
    return executed;
  };

  async #execute(
    job: Job,
    place: Pick<Execution, 'folder' | 'aidFolder' | 'aidSaid' | 'declared'>,
    label = this.#label(job),
    named = job,
  ): Promise<Executed> {
    const { machine, checkout, request } = this.#scope;
    const { history, waiting, hooks, temps } = this.#order;
    const last = history[nameOf(job)];
    // An aid's remaining path goes through all those above it.
    let { priority } = this.#order;
    for (let aid = named === this.#job ? undefined : this.#aid; aid; aid = aid === named ? undefined : aid.aid)
      priority += aid.effort ?? 0;
    const reads = (): string[] => checkout.validator.paths([...place.declared, ...(last?.reads ?? [])]);
    // A worker wouldn't have the files that an input only names.
    const workers = this.#inputTemps().some((name) => temps.get(name).indirect) ? undefined : machine.workers;
    const packing = { lastReads: last?.reads, fresh: !machine.cache.store || this.#context.verify };
    const executed = await checkout.inFlight.job(reads, (signal) => {
      const site = siteOf(this.#scope);
      const execution: Execution = {
        ...place,
        job,
        signal,
        hooks,
        slot: { priority, memory: last?.memory || USUAL_MEMORY, signal: waiting },
        onStart: (command, remote) => request.emit({ type: 'job-start', ...label, command, remote }),
      };
      return workers ? dispatch(site, workers, execution, packing) : execute(site, execution);
    });
    this.#attempt.unsteady ??= executed.unsteady;
    return executed;
  }

  #plan(reason: string): JobResult {
    const command = [this.#job.tool, ...argumentsOf(this.#job, '$TMP', '$AID')];
    return this.#finish('planned', emptyRecord(), { reason, ms: 0, command });
  }

  #finish(status: JobEvent['status'], record: JobRecord, details: Details, exitStatus = 0): JobResult {
    return { job: this.#job, event: this.#report(status, details), exitStatus, record, attempts: [this.#attempt] };
  }

  #report(status: JobEvent['status'], details: Details): JobEvent {
    const { advice } = this.#job;
    const aid = this.#aid;
    const after = aid && status === 'ran' ? [...this.#order.after, this.#aidId(aid)] : this.#order.after;
    const event: JobEvent = {
      type: 'job',
      ...this.#label(this.#job),
      status,
      ...details,
      ...(advice && { advice }),
      after,
    };
    this.#order.onJob(event);
    return event;
  }

  #aidId(aid: Job): string {
    return `${aid.step} ${aidName(aid, this.#scope.checkout.root)}`;
  }

  #label(job: Job): JobLabel {
    return labelOf(this.#order.command, job);
  }
}
