import type { BuildEvent } from '@offload/api';

export type Reporter = (event: BuildEvent) => void;

export function jsonReporter(): Reporter {
  return (event) => {
    process.stdout.write(`${JSON.stringify(event.type === 'diagnostic' ? { ...event, colored: undefined } : event)}\n`);
  };
}

export function together(reporters: readonly Reporter[]): Reporter {
  return (event) => {
    for (const reporter of reporters) reporter(event);
  };
}
