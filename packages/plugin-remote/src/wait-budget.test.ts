import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { readSettings } from './settings.ts';
import { Patience } from './wait-budget.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The virtual milliseconds after which the default patience is spent, if that is within ten minutes. */
async function spentAfter(use) {
  const start = Date.now();
  let spent: number | undefined;
  const patience = new Patience(readSettings({ env: {}, remote: 'grpc://localhost' }).timeoutMs, () => {
    spent ??= Date.now() - start;
  });
  void use(patience);
  await vi.advanceTimersByTimeAsync(600_000);
  return spent;
}

test('silence costs under ten seconds, however many calls wait', async () => {
  for (const calls of [1, 500]) {
    const spent = await spentAfter((patience) => Array.from({ length: calls }, () => patience.watch(after(1e6))));
    expect(spent).toBe(8000);
  }
});

test('slow answers add up, and prompt ones never do', async () => {
  const answersIn = (ms) => async (patience) => {
    for (;;) await patience.watch(after(ms));
  };
  expect(await spentAfter(answersIn(3000))).toBeLessThan(12_000);
  expect(await spentAfter(answersIn(300))).toBeUndefined();
});

test('a long transfer is no silence, but a trickle is', async () => {
  const bytesEachSecond = (bytes) => (patience) => {
    setInterval(() => patience.moved(bytes / 10), 100);
    return patience.watch(after(1e6));
  };
  expect(await spentAfter(bytesEachSecond(200_000))).toBeUndefined();
  expect(await spentAfter(bytesEachSecond(1000))).toBe(8000);
});
