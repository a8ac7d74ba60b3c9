import type { Workspace } from '../build/checkout.ts';
import { isDigest } from '../disk/digest.ts';
import { argumentsOf } from '../model/graph.ts';
import { conclude, type Executed, type Execution, execute } from '../run/execute.ts';
import { type Cargo, pack, type Shipment } from './action.ts';
import type { ActionResult } from './services.ts';
import type { Workers } from './workers.ts';

/** Runs a job on a worker if it can travel. Whatever goes wrong there, a failure included, it then runs here. */
export async function dispatch(
  workspace: Workspace,
  workers: Workers,
  execution: Execution,
  cargo: Cargo,
): Promise<Executed> {
  const { job, slot, signal } = execution;
  const packedAt = Date.now();
  const shipment = workers.available ? await pack(workspace, execution, cargo) : undefined;
  if (!shipment || !workers.available) return execute(workspace, execution);

  let sentAt = 0;
  const onStart = (): void => {
    sentAt = performance.now();
    execution.onStart([job.tool, ...argumentsOf(job, '.')], true);
  };
  let onStall = (): void => {};
  const stall = new Promise<'stalled'>((resolve) => {
    onStall = () => resolve('stalled');
  });
  const sent = workers.send(shipment.action, slot, { signal, onStart, onStall });

  if ((await Promise.race([sent.result, stall])) === 'stalled') {
    const local = await race(workspace, execution, sent.result, sent.beat);
    if (local) return local;
  }
  const result = await sent.result;
  const remote = result && (await unpack(workspace, execution, shipment, result, packedAt));
  return remote ? { ...remote, ms: performance.now() - sentAt, remote: true } : execute(workspace, execution);
}

/** Runs the job here too. Gives nothing if a worker succeeds first. */
async function race(
  workspace: Workspace,
  execution: Execution,
  sent: Promise<ActionResult | undefined>,
  onWin: () => void,
): Promise<Executed | undefined> {
  const lost = new AbortController();
  const orLost = (signal = lost.signal): AbortSignal => AbortSignal.any([signal, lost.signal]);
  let pending = true;
  void sent
    .catch(() => undefined)
    .then((result) => {
      pending = false;
      if (result) lost.abort();
    });
  try {
    const slot = { ...execution.slot, signal: orLost(execution.slot.signal) };
    const executed = await execute(workspace, { ...execution, slot, signal: orLost(execution.signal) });
    if (pending) onWin();
    return executed;
  } catch (error) {
    if (!lost.signal.aborted) throw error;
    return undefined;
  }
}

async function unpack(
  workspace: Workspace,
  execution: Execution,
  { action, files }: Shipment,
  { stdout, stderr, download }: ActionResult,
  start: number,
): Promise<Executed | undefined> {
  const arrived = await Promise.all(action.outputs.map((name) => download(name, `${execution.folder}/${name}`)));
  if (!arrived.every(Boolean)) return undefined;
  const unplaced = action.outputs
    .concat(Object.keys(action.inputs))
    .reduce((text, name) => text.replaceAll(`./${name}`, name), stderr);
  const executed = await conclude(workspace, execution, {
    status: 0,
    stdout,
    stderr: unplaced,
    ms: 0,
    memory: 0,
    start,
  });
  // A missing file need not be an error: another may be found in its stead. The trace names each that would matter here.
  const wasComplete = executed.record.reads
    .flatMap((list) => workspace.validator.facts(list) ?? [])
    .every(([path, fact]) => !isDigest(fact) || files.get(path) === fact);
  return executed.status === 0 && !executed.volatile && wasComplete ? executed : undefined;
}
