import type { BuildOptions } from './options.ts';
import { followSignal } from './signals.ts';

/**
 * Events come from timers too, where nobody could catch what `onEvent` throws. So that stops the work in good order,
 * and is then thrown to the caller.
 */
export async function guardListener<T>(options: BuildOptions, work: (options: BuildOptions) => Promise<T>): Promise<T> {
  const { signal, abort, release } = followSignal(options.signal);
  const thrown: unknown[] = [];
  const onEvent: BuildOptions['onEvent'] = (event) => {
    try {
      if (thrown.length === 0) options.onEvent?.(event);
    } catch (error) {
      thrown.push(error);
      abort(error);
    }
  };
  const result = await work({ ...options, signal, onEvent }).finally(release);
  if (thrown.length > 0) throw thrown[0];
  return result;
}
