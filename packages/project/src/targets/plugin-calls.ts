import { type Job, messageOf, type Plan, Problem, type Reader } from '@offload/core';
import type { Invocation, Platform, Toolchain, ToolchainRequest } from '@offload/plugin';

/** Calls a plugin's code, and turns what it throws into an error that names it. */
export function calling<T>(what: string, work: () => T, where?: string): T {
  const blame = (error: unknown): never => {
    const isOurs =
      error instanceof Problem || (error instanceof Error && (error.name === 'AbortError' || 'syscall' in error));
    throw isOurs ? error : new Problem(`${what} failed: ${messageOf(error)}`, { where });
  };
  try {
    const result = work();
    return result instanceof Promise ? (result.catch(blame) as T) : result;
  } catch (error) {
    return blame(error);
  }
}

/** For what a plugin gave, which no type checker may have seen. */
export function expectShape(holds: unknown, shape: string): void {
  if (!holds) throw new Error(`it did not return ${shape}`);
}

export function checkedPlan(plan: Plan): Plan {
  const isJob = (job: Job): boolean =>
    typeof job?.tool === 'string' && Array.isArray(job.args) && Array.isArray(job.outputs);
  expectShape(Array.isArray(plan?.jobs) && plan.jobs.every(isJob), '{ jobs }, each with a tool, args and outputs');
  return plan;
}

/** Asks a platform for a toolchain, whose later errors name that platform too. */
export function findToolchain(platform: Platform, request: ToolchainRequest, reader: Reader): Promise<Toolchain> {
  const what = `the toolchain "${platform.name}"`;
  const invocation = (work: () => Invocation): Invocation =>
    calling(what, () => {
      const made = work();
      expectShape(Array.isArray(made?.argv) && typeof made.plan === 'function', '{ argv, recipe, plan }');
      return { ...made, plan: (reader) => calling(what, async () => checkedPlan(await made.plan(reader))) };
    });
  return calling(what, async (): Promise<Toolchain> => {
    const found = await platform.find(request, reader);
    const { sdk, archs, hostFlags, libraries, bitcode } = found ?? {};
    const isWhole = [archs, hostFlags, libraries].every(Array.isArray) && typeof found.compile === 'function';
    expectShape(isWhole, '{ archs, hostFlags, libraries, compile, link, tool }');
    return {
      sdk,
      archs,
      hostFlags,
      libraries,
      bitcode,
      compile: (step) => invocation(() => found.compile(step)),
      link: (step) => invocation(() => found.link(step)),
      tool: (name) => calling(what, () => found.tool(name)),
    };
  });
}
