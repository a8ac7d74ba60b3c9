import { foldDiagnostics, withoutColor } from '../model/diagnostics.ts';
import type { Executed } from '../run/execute.ts';

/** How a job's run differs from that of the plain job that it stands for, in success or in messages. */
export function differenceFromPlain(ours: Executed, plain: Executed): string | undefined {
  const [said, expected] = [messagesOf(ours), messagesOf(plain)];
  const lost = expected.filter((message) => !said.includes(message)).join('');
  const added = said.filter((message) => !expected.includes(message)).join('');
  if (ours.status === 0 && plain.status !== 0) return `it succeeds, but the plain job fails:\n${lost}`.trimEnd();
  if (ours.status !== 0 && plain.status === 0) return 'it fails, but the plain job succeeds';
  if (lost) return `only the plain job says:\n${lost}`.trimEnd();
  return added ? `the plain job doesn't say:\n${added}`.trimEnd() : undefined;
}

function messagesOf({ status, record }: Executed): string[] {
  return foldDiagnostics([{ ...record, failed: status !== 0 }]).map(({ colored }) => withoutColor(colored));
}
