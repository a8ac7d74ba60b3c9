const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Aborts on Ctrl-C and its kin, with the signal's name as the reason. */
export function interruption(): { signal: AbortSignal; release(): void } {
  const controller = new AbortController();
  const abort = (name: string): void => controller.abort(name);
  for (const name of SIGNALS) process.on(name, abort);
  return {
    signal: controller.signal,
    release() {
      for (const name of SIGNALS) process.off(name, abort);
    },
  };
}
