import { basename } from 'node:path';
import { findFlag } from '@offload/cc';
import { outputsOf, stepOf } from './jobs.ts';
import { type Listing, MARK } from './listing.ts';

/** Why a command must go to the plain driver. */
export interface Obstacle {
  reason: string;
  /** We can't even tell what it reads, so it has to run every time. */
  untracked?: boolean;
}

const COMPILE: [flags: RegExp, effect: string, untracked?: boolean][] = [
  [/^-f(?:modules$|implicit-module-maps|module-(?:file|output|map-file)|prebuilt-module-path)/, 'uses modules', true],
  [/^-(?:ivfsoverlay|iwithprefix|iwithsysroot|iframework|F.*|I=.*)$/, 'changes how headers are found', true],
  [/^-(?:record-command-line|dwarf-debug-flags|fembed-bitcode=.*)$/, 'records the command line'],
  [
    /^-coverage-notes-file|^-(?:stack-usage|opt-record|serialize-diagnostic|header-include|diagnostic-log)-file$/,
    'writes a side file',
  ],
  [/^-(?:ftime-trace=|stats-file=|fthin-link-bitcode=|dependency-dot$)/, 'writes a side file'],
  [/^-(?:ftime-report|print-stats|v$)/, 'reports on the run itself'],
];
const COMPILE_ACTION = /^-(?:emit-obj|emit-llvm|emit-llvm-bc|S)$/;
const LINK_SIDE_FILE =
  /^--?(?:Map|dependency-file|out-implib|reproduce|why-extract|print-archive-stats|time-trace|save-temps|thinlto-index-only|opt-remarks-filename)(?:=|$)|^-+plugin-opt=(?:opt-remarks-filename|stats-file|save-temps|thinlto-index-only|dwo_dir=[^\0]*$)/;

export function findObstacle(listing: Listing): Obstacle | undefined {
  if (listing.commands.length === 0) return { reason: 'the driver lists no jobs', untracked: true };
  const obstacles = listing.commands.flatMap((line) => obstacleIn(line) ?? []);
  const finals = listing.commands.flatMap(outputsOf).filter((path) => !path.includes(MARK));
  const chained = listing.commands.some(
    (line) => finals.includes(line.at(-1) ?? '') && line.at(-2) !== '-o' && line[1] === '-cc1',
  );
  if (chained) obstacles.push({ reason: 'it keeps its intermediate files' });
  if (new Set(finals).size < finals.length) obstacles.push({ reason: 'two of its jobs write one file' });
  if (finals.some((path) => path === '-' || path.startsWith('/dev/')))
    obstacles.push({ reason: 'its output is not a file' });
  return obstacles.find((obstacle) => obstacle.untracked) ?? obstacles[0];
}

function obstacleIn(line: readonly string[]): Obstacle | undefined {
  const step = stepOf(line);
  if (step === undefined) return { reason: `${basename(line[0] ?? '')} is not a job that we know`, untracked: true };
  if (outputsOf(line).length === 0) return { reason: 'a job has no output' };
  if (step === 'link') {
    if (findFlag(line, /^--?version-script/) && !findFlag(line, /^(?:--?soname|-h)(?:=|$)/)) {
      return { reason: "without a soname, a version script puts the output's path into it" };
    }
    const flag = findFlag(line, LINK_SIDE_FILE);
    return flag === undefined ? undefined : { reason: `${flag} writes a side file` };
  }
  if (step === 'assemble' && !line.some((arg) => arg.includes(MARK) && !outputsOf(line).includes(arg))) {
    return { reason: 'the assembler does not say what it reads', untracked: true };
  }
  if (step !== 'compile') return undefined;
  for (const [flags, effect, untracked] of COMPILE) {
    const flag = findFlag(line, flags);
    if (flag !== undefined) return { reason: `${flag} ${effect}`, untracked };
  }
  return findFlag(line, COMPILE_ACTION) && line.at(-1) !== '-'
    ? undefined
    : { reason: 'it is not a compile of a file to code' };
}
