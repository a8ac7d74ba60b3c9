import { Heap } from './heap.ts';

export interface Task {
  /** The indexes of the tasks that must succeed first. There is no cycle among them. */
  after: readonly number[];
  /** How long it should take. */
  cost: number;
}

export interface ScheduleOptions {
  /** How many tasks may be open at once. */
  width: number;
  /** Once it aborts, no further task is opened. */
  signal?: AbortSignal;
}

function dependentsOf(tasks: readonly Task[]): number[][] {
  const dependents = tasks.map((): number[] => []);
  tasks.forEach((task, index) => {
    for (const before of task.after) dependents[before]?.push(index);
  });
  return dependents;
}

/** For each task, the cost of the longest path that is still to run once it has finished. */
export function remainingPaths(tasks: readonly Task[]): number[] {
  const remaining = tasks.map(() => 0);
  const pending = dependentsOf(tasks).map((dependents) => dependents.length);
  const settled = tasks.flatMap((_, index) => (pending[index] === 0 ? index : []));
  for (const index of settled) {
    const path = (remaining[index] ?? 0) + (tasks[index]?.cost ?? 0);
    for (const before of tasks[index]?.after ?? []) {
      remaining[before] = Math.max(remaining[before] ?? 0, path);
      pending[before] = (pending[before] ?? 0) - 1;
      if (pending[before] === 0) settled.push(before);
    }
  }
  return remaining;
}

/**
 * Runs tasks in order, those on the longest remaining path first. It knows nothing of caches or processes:
 * whether a task has any work to do is for `run` to decide. It ends once nothing is open, and says if all succeeded.
 */
export function schedule(
  tasks: readonly Task[],
  { width, signal }: ScheduleOptions,
  run: (index: number, remaining: number) => Promise<boolean>,
): Promise<boolean> {
  const dependents = dependentsOf(tasks);
  const remaining = remainingPaths(tasks);
  const blockers = tasks.map((task) => task.after.length);
  const ready = new Heap<number>();
  const makeReady = (index: number): void => ready.push(index, (remaining[index] ?? 0) + (tasks[index]?.cost ?? 0));
  for (const [index, count] of blockers.entries()) if (count === 0) makeReady(index);

  let open = 0;
  let succeeded = 0;
  const errors: unknown[] = [];

  return new Promise((resolve, reject) => {
    async function attend(index: number): Promise<void> {
      try {
        if (await run(index, remaining[index] ?? 0)) {
          succeeded++;
          for (const next of dependents[index] ?? []) {
            blockers[next] = (blockers[next] ?? 0) - 1;
            if (blockers[next] === 0) makeReady(next);
          }
        }
      } catch (error) {
        errors.push(error);
      }
      open--;
      fill();
    }

    function fill(): void {
      while (open < width && ready.size > 0 && errors.length === 0 && !signal?.aborted) {
        open++;
        void attend(ready.pop() ?? 0);
      }
      if (open > 0) return;
      if (errors.length > 0) reject(errors[0]);
      else resolve(succeeded === tasks.length);
    }

    fill();
  });
}
