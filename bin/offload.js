#!/usr/bin/env node
const cli = new URL('../dist/cli.js', import.meta.url);

if (process.getBuiltinModule?.('node:fs').existsSync(cli) === false) {
  console.error(`error: this copy of offload-build was never bundled: ${cli.pathname} is missing
  An install from git needs its prepare script, which npm skips with -g or --ignore-scripts.
  Install a tarball made by \`npm pack\` instead, or run \`npm install\` in the checkout.`);
  process.exitCode = 2;
} else {
  const { main } = await import(cli.href);
  process.exitCode = await main(process.argv.slice(2));
}
