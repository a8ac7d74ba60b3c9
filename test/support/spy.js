// Preloaded into the command line, to log every process that it starts.
import { ChildProcess } from 'node:child_process';
import { appendFileSync } from 'node:fs';

const { spawn } = ChildProcess.prototype;
ChildProcess.prototype.spawn = function logged(options) {
  const result = spawn.call(this, options);
  appendFileSync(process.env.SPY_LOG, `${JSON.stringify({ pid: this.pid, argv: options.args })}\n`);
  return result;
};
