import type { BuildEvent } from '@offload/api';
import { styleFor } from './style.ts';
import { describeDiagnostic, describeError, describeJob, describeSummary, printable, shellLine } from './wording.ts';

export type Reporter = (event: BuildEvent) => void;

export function jsonReporter(): Reporter {
  return (event) => {
    process.stdout.write(`${JSON.stringify(event.type === 'diagnostic' ? { ...event, colored: undefined } : event)}\n`);
  };
}

/** Results go to standard output, and whatever went wrong to standard error. */
export function textReporter({ verbose, dryRun }: { verbose: boolean; dryRun: boolean }): Reporter {
  const { stdout, stderr } = process;
  const [out, err] = [styleFor(stdout), styleFor(stderr)];
  return (event) => {
    switch (event.type) {
      case 'job-start':
        if (verbose) stdout.write(`${shellLine(event.command)}\n`);
        break;
      case 'job':
        if (event.status !== 'planned') break;
        stdout.write(`${describeJob(event)}${out.dim(`: ${printable(event.reason ?? '')}`)}\n`);
        if (verbose && event.command) stdout.write(`  ${shellLine(event.command)}\n`);
        break;
      case 'diagnostic':
        if (event.stream === 'stdout') stdout.write(event.text);
        else stderr.write(describeDiagnostic(event, err.enabled, err));
        break;
      case 'notice':
        stderr.write(`${err.yellow('warning:')} ${printable(event.message)}\n`);
        break;
      case 'error':
        stderr.write(describeError(event, err));
        break;
      case 'summary': {
        const line = describeSummary(event, dryRun, event.ok ? out : err);
        if (line) (event.ok ? stdout : stderr).write(`${line}\n`);
        break;
      }
    }
  };
}
