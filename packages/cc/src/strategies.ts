// Small pieces of strategies that the rewrites of clang and of nvcc share.
import { readFileSync } from 'node:fs';
import { type Job, type Result, type Runner, renameTemps } from '@offload/plugin';

export function isSilent({ ok, stdout, stderr }: Result): boolean {
  return ok && stdout === '' && stderr === '';
}

/** A temp's text, one character to a byte, since generated files hold the user's text in any encoding. */
export async function readTemp(runner: Runner, temp: string): Promise<string> {
  return readFileSync(await runner.path(temp), 'latin1');
}

export async function editTemp(runner: Runner, temp: string, edit: (text: string) => string): Promise<void> {
  runner.write(temp, Buffer.from(edit(await readTemp(runner, temp)), 'latin1'));
}

/** The job, with its outputs edited before they are cached. `name` stands for the edit in the key. */
export function thenEdit(job: Job, name: string, edit: (runner: Runner) => Promise<void>): Job {
  return {
    ...job,
    strategy: (runner) =>
      runner.memo(job, name, async (runner) => {
        const result = await runner.run(job, { cache: false });
        if (result.ok) await edit(runner);
        return result;
      }),
  };
}

/** The plain job as a check: it touches none of the real job's temps. */
export function asCheck(job: Job): Job {
  const names = Object.fromEntries(job.outputs.map((temp) => [temp, `verify.${temp}`]));
  return { ...renameTemps(job, names), step: 'verify', strategy: undefined };
}
