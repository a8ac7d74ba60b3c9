import type { Kind } from '@offload/plugin';

const SETTINGS = ['includes', 'defines', 'flags', 'libraries', 'precompile', 'splitKernels'];

export const headers: Kind = {
  sourcesOptional: true,
  plan(target) {
    const [source] = target.sources;
    if (source)
      target.fail('sources', `a headers target compiles nothing, but has ${source.path}`, "Make it 'static' instead.");
    if (target.config.output) target.fail('output', 'a headers target has no output', 'Remove it.');
    const unused = SETTINGS.find((key) => target.config[key] !== undefined);
    if (unused)
      target.fail(
        unused,
        'a headers target has settings only for its dependents',
        `Move \`${unused}\` into \`public\`.`,
      );
    return { commands: [], outputs: [], transparent: true };
  },
};
