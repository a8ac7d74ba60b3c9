import { Problem } from '@offload/core';
import type { Driver, DriverCommand, Invocation, Plugin } from '@offload/plugin';
import { calling, checkedPlan } from './plugin-calls.ts';

export function driversOf(plugins: readonly Plugin[]): Driver[] {
  return plugins.flatMap((plugin) => plugin.drivers ?? []);
}

/** Asks the drivers in turn, until one takes a command for its own. */
export async function firstAnswer<T>(
  drivers: readonly Driver[],
  ask: (driver: Driver) => Promise<T | undefined>,
): Promise<T | undefined> {
  for (const driver of drivers) {
    const answer = await calling(`the driver "${driver.name}"`, () => ask(driver));
    if (answer !== undefined) return answer;
  }
  return undefined;
}

/** Which driver plans a command is settled only when it is out of date, so its recipe covers them all. */
export function invocationOf(command: DriverCommand, drivers: readonly Driver[]): Invocation {
  const argv = [...command.compiler, ...command.args];
  return {
    argv,
    recipe: [
      argv,
      command.exact,
      command.precompile,
      command.splitKernels,
      drivers.map((driver) => driver.recipe?.(command) ?? driver.name),
    ],
    async plan(reader) {
      const plan = await firstAnswer(drivers, async (driver) => {
        const own = await driver.plan?.(command, reader);
        return own && checkedPlan(own, `the driver "${driver.name}"`);
      });
      if (plan) return plan;
      throw new Problem(`no driver knows ${argv[0]}`);
    },
  };
}
