import { basename } from 'node:path';
import type { Command, Kind, Target } from '@offload/plugin';

const POSITION_INDEPENDENT = { flags: ['-fPIC'] };
/** For a toolchain that doesn't say how to ask for bitcode. */
const DEVICE_BITCODE = ['--offload-device-only', '-emit-llvm'];

export const executable: Kind = {
  // Its libraries may hold all of the code.
  sourcesOptional: true,
  async plan(target) {
    if (target.sources.length === 0 && target.deps.length === 0)
      target.fail('sources', `${target.name} has no sources`, "List some, such as ['src/*.hip'].");
    const output = target.outputPath(target.name);
    const objects = await target.compile();
    return { commands: [...objects, await target.link(objects, output)], outputs: [output] };
  },
};

export const shared: Kind = {
  async plan(target) {
    const { version } = target.config;
    const plain = target.outputPath(`lib${target.name}.so`);
    const [path, soname] = version ? [`${plain}.${version}`, `${plain}.${version.split('.')[0]}`] : [plain, plain];
    const objects = await target.compile(POSITION_INDEPENDENT);
    const link = await target.link(objects, path, { flags: ['-shared', '-Xlinker', `-soname=${basename(soname)}`] });
    const outputs = [...new Set([path, soname, plain])];
    return { commands: [...objects, withLinks(link, outputs.slice(1))], outputs, library: { path, shared: true } };
  },
};

/** The same command, which also gives its output these names in the same folder. */
function withLinks(command: Command, paths: readonly string[]): Command {
  if (paths.length === 0) return command;
  const [output] = command.outputs;
  const links = Object.fromEntries(paths.map((path) => [path, basename(output)]));
  return {
    ...command,
    recipe: [command.recipe, links],
    outputs: [output, ...paths],
    plan: async (reader) => ({ ...(await command.plan(reader)), links }),
  };
}

export const archive: Kind = {
  async plan(target) {
    const path = target.outputPath(`lib${target.name}.a`);
    const objects = await target.compile(POSITION_INDEPENDENT);
    // GNU ar is the second choice, since it indexes bitcode only with a plugin.
    const tool = await target.tool('llvm-ar').catch(() => target.tool('ar'));
    // Made anew each time, so that a removed source leaves no member behind.
    const command = combine(target, objects, path, { step: 'archive', tool, before: ['qcsD'] });
    return { commands: [...objects, command], outputs: [path], library: { path, shared: false } };
  },
};

export const bitcode: Kind = {
  async plan(target) {
    const hostSource = target.sources.find(({ language }) => ['c', 'cxx', 'asm'].includes(language));
    if (hostSource)
      target.fail(
        'sources',
        `bitcode holds device code alone, but ${hostSource.path} is a host source`,
        "Remove it, or give it a group's `language`.",
      );
    const refusal = target.toolchain?.bitcode?.refusal;
    if (refusal) target.fail('kind', refusal, 'Name a clang in `compilers`.');
    const tool = await target.tool('llvm-link');
    const { archs, flags } = target.toolchain?.bitcode ?? { archs: target.archs, flags: DEVICE_BITCODE };
    const commands: Command[] = [];
    const outputs: string[] = [];
    for (const arch of archs) {
      const output = `${target.outputPath(target.name).replace(/\.bc$/, '')}.${arch}.bc`;
      const modules = await target.compile({ flags, rdc: true, arch, extension: '.bc' });
      commands.push(...modules, combine(target, modules, output, { step: 'device link', arch, tool, before: ['-o'] }));
      outputs.push(output);
    }
    return { commands, outputs };
  },
};

/** A command of one job: `tool ...before OUTPUT ...parts`. */
function combine(
  target: Target,
  parts: Command[],
  output: string,
  job: { step: string; arch?: string; tool: string; before: string[] },
): Command {
  const { before, ...label } = job;
  const inputs = parts.map((part) => part.outputs[0]);
  const temp = 'combined';
  return {
    target: target.name,
    step: job.step,
    recipe: [job, inputs],
    needs: inputs,
    outputs: [output],
    plan: () => ({
      jobs: [{ ...label, args: [...before, { temp }, ...inputs], inputs, outputs: [temp], responseFile: true }],
      deliver: { [temp]: output },
    }),
  };
}
