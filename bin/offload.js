#!/usr/bin/env node
const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
const { createRequire } = process.getBuiltinModule('node:module');
const { Script } = process.getBuiltinModule('node:vm');

const cli = `${import.meta.dirname}/../dist/cli.js`;

if (existsSync(cli)) {
  // Compiling the bundle would take a quarter of a no-op. V8 ignores bytecode from another version of itself.
  const script = new Script(readFileSync(cli, 'latin1'), {
    filename: cli,
    cachedData: readFileSync(`${cli}.bytecode`),
  });
  const { main } = script.runInThisContext()(
    createRequire(cli),
    (/** @type {string} */ name) => import(name),
    import.meta.url,
  );
  process.exitCode = await main(process.argv.slice(2));
} else {
  console.error(`error: this copy of offload-build was never bundled: ${cli} is missing
  An install from git needs its prepare script, which npm skips with -g or --ignore-scripts.
  Install a tarball made by \`npm pack\` instead, or run \`npm install\` in the checkout.`);
  process.exitCode = 2;
}
