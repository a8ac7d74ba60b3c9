import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { readSettings } from './settings.ts';
import { WaitBudget } from './wait-budget.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The virtual milliseconds after which the default budget is spent, if that is within ten minutes. */
async function spentAfter(use) {
  const start = Date.now();
  let spent: number | undefined;
  const budget = new WaitBudget(readSettings({ env: {}, remote: 'grpc://localhost' }).timeoutMs, () => {
    spent ??= Date.now() - start;
  });
  void use(budget);
  await vi.advanceTimersByTimeAsync(600_000);
  return spent;
}

test('silence costs under ten seconds, however many calls wait', async () => {
  for (const calls of [1, 500]) {
    const spent = await spentAfter((budget) => Array.from({ length: calls }, () => budget.watch(after(1e6))));
    expect(spent).toBe(8000);
  }
});

test('slow answers add up, and prompt ones never do', async () => {
  const answersIn = (ms) => async (budget) => {
    for (;;) await budget.watch(after(ms));
  };
  expect(await spentAfter(answersIn(3000))).toBeLessThan(12_000);
  expect(await spentAfter(answersIn(300))).toBeUndefined();
});

test('a long transfer is no silence, but a trickle is', async () => {
  const bytesEachSecond = (bytes) => (budget) => {
    setInterval(() => budget.moved(bytes / 10), 100);
    return budget.watch(after(1e6));
  };
  expect(await spentAfter(bytesEachSecond(200_000))).toBeUndefined();
  expect(await spentAfter(bytesEachSecond(1000))).toBe(8000);
});
