import { relative } from 'node:path';
import type { Plugin } from 'offload-build';

declare module 'offload-build' {
  interface TargetKinds {
    /** A C header, `NAME.h`, that holds the fat binary of its one dep in an array called `symbol`. */
    embed: { symbol: string };
  }
}

export const embed: Plugin = {
  name: 'embed',
  kinds: {
    embed: {
      keys: ['symbol'],
      sourcesOptional: true,

      plan(target) {
        const { symbol } = target.config;
        const [dep, ...others] = target.deps;
        const fatbin = dep?.kind === 'fatbin' && others.length === 0 ? dep.outputs[0] : undefined;
        if (!fatbin) return target.fail('deps', 'an embed target needs one fatbin as its dep');
        if (typeof symbol !== 'string' || !/^[A-Za-z_]\w*$/.test(symbol))
          return target.fail('symbol', 'expected a C identifier');

        const header = target.outputPath(`${target.name}.h`);
        // Relative, so that other checkouts share the result.
        const script = relative(target.root, `${import.meta.dirname}/to-header.js`);
        const job = {
          step: 'embed',
          tool: process.execPath,
          args: [script, fatbin, symbol, { temp: 'header' }],
          inputs: [script, fatbin],
          outputs: ['header'],
        };
        const plan = { jobs: [job], deliver: { header } };
        return {
          commands: [
            { target: target.name, step: 'embed', recipe: plan, needs: [fatbin], outputs: [header], plan: () => plan },
          ],
          outputs: [header],
        };
      },
    },
  },
};
