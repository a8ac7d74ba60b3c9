// Builds the HIP example, shows the device code inside it, and runs it.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const program = 'examples/hip/build/release/heat';

/** @param {string[]} argv */
function run([command = '', ...args]) {
  const { status } = spawnSync(command, args, { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

console.log('$ offload build -C examples/hip');
run([process.execPath, 'bin/offload.js', 'build', '-C', 'examples/hip']);
console.log(`\n${program} holds code for:`);
for (const target of new Set(readFileSync(program, 'latin1').match(/amdgcn-amd-amdhsa--gfx[0-9a-f]+/g)))
  console.log(`  ${target}`);
console.log(`\n$ ${program}`);
run([program]);
