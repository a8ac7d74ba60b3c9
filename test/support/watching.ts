import { setTimeout as pause } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';

/** A watch says nothing of an edit that it missed, so the wait for one needs an end. */
const PATIENCE_MS = 60_000;

/** Starts `offload watch`. It stays silent after an edit that doesn't matter, so one waits for outputs, not events. */
export function watching(box) {
  const { child, done } = box.startOffload(['watch', '--json']);
  let [printed, ended] = ['', false];
  child.stdout.on('data', (text) => {
    printed += text;
  });
  done.then(() => {
    ended = true;
  });
  const lines = () => printed.split('\n').slice(0, -1);
  const isIdle = () => JSON.parse(lines().at(-1) ?? '{}').ok === true;

  async function until(test) {
    for (const start = Date.now(); !test() && !ended && Date.now() - start < PATIENCE_MS; ) await pause(15);
  }
  function outputs() {
    try {
      return isIdle() ? box.digests() : { 'the last events': lines().slice(-5) };
    } catch (error) {
      // Its next build has begun.
      if (error.code === 'ENOENT') return {};
      throw error;
    }
  }
  return {
    /** Gives the outputs once they are as expected after a good build, or else what they were left as. */
    async settle(expected) {
      let last = {};
      await until(() => {
        last = outputs();
        return isDeepStrictEqual(last, expected);
      });
      return ended ? { 'the watch ended': await done } : last;
    },
    /** Waits for the end of a build that fails. */
    failed: () => until(() => JSON.parse(lines().at(-1) ?? '{}').ok === false),
    /** Kills it, and it alone, after this many more events or at the end of a build. True if it was building. */
    async killAfter(events) {
      const before = lines().length;
      await until(() => lines().length >= before + events || (lines().length > before && isIdle()));
      child.kill('SIGKILL');
      await done;
      return !isIdle();
    },
    stop() {
      child.kill('SIGINT');
      return done;
    },
  };
}
