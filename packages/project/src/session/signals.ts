import { setMaxListeners } from 'node:events';

/** A signal of our own that follows the caller's. Every waiting job listens to it, which Node would take for a leak. */
export function followSignal(outer: AbortSignal | undefined): {
  signal: AbortSignal;
  abort(reason: unknown): void;
  release(): void;
} {
  const controller = new AbortController();
  const follow = (): void => controller.abort(outer?.reason);
  setMaxListeners(0, controller.signal);
  if (outer?.aborted) follow();
  else outer?.addEventListener('abort', follow);
  return {
    signal: controller.signal,
    abort: (reason) => controller.abort(reason),
    release: () => outer?.removeEventListener('abort', follow),
  };
}
