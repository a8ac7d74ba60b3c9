import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomically } from '../disk/atomic.ts';
import { type Digest, shortName } from '../disk/digest.ts';
import type { Facts, Stamp } from '../disk/files.ts';
import type { JobRecord } from '../disk/record.ts';
import { readSealed, seal } from '../disk/sealed.ts';
import type { Snapshot } from '../disk/snapshot.ts';
import type { Diagnostic } from '../model/diagnostics.ts';
import type { KeyParts } from './key.ts';

/** A state of another version is dropped, and the cache fills the gap. */
const VERSION = 1;

/** A finished command. While its recipe and `reads` hold, none of its jobs needs a look. */
export interface CommandRecord {
  recipe: string;
  /** All that its plan and its jobs read, and its outputs. */
  reads: Digest[];
  /** Every file that it put in place. */
  outputs: string[];
  /** The outputs that the command named, if several. */
  declared?: readonly string[];
  /** Those that a tool wrote in place over content that was not ours. They may hold some of that still. */
  adopted?: string[];
  /** Those that can be run. */
  executables: string[];
  diagnostics: Diagnostic[];
  notice?: string;
  jobs: number;
  /** How long its jobs take, added up. */
  ms: number;
  /** Why it must run again, whatever `reads` say. */
  alwaysRuns?: string;
}

export interface Details {
  stamps: [string, Stamp][];
  lists: [Digest, Facts][];
}

/** What the last builds in one folder left behind. */
export interface State extends Details {
  /** In a large build. Its lists, and the stamps that only they need, are in a file that a no-op doesn't read. */
  snapshot?: Snapshot | undefined;
  memos: [Digest, JobRecord][];
  commands: [string, CommandRecord][];
}

/** A job's last result, for scheduling and for explaining. A no-op never reads these. */
export interface JobHistory {
  step: string;
  arch?: string;
  subject?: string;
  key: KeyParts;
  reads: Digest[];
  /** The values of the variables that mattered. */
  variables?: Record<string, string>;
  ms?: number;
  memory?: number;
  /** Why it last ran. */
  reason?: string;
  /** The same for all jobs that ran in one opening of their command. */
  ranAt?: number;
}

export interface CommandHistory {
  jobs: Record<string, JobHistory>;
  /** Those of its strategies, which a hit doesn't repeat. */
  notes?: string[];
}

function load<T>(path: string): T | undefined {
  const saved = readSealed(path) as { version?: unknown; value: T } | undefined;
  return saved?.version === VERSION ? saved.value : undefined;
}

function save(path: string, value: unknown): void {
  writeAtomically(path, seal({ version: VERSION, value }));
}

export function loadState(folder: string): State {
  return load(join(folder, 'state')) ?? { stamps: [], lists: [], memos: [], commands: [] };
}

export function loadDetails(folder: string): Details {
  return load(join(folder, 'details')) ?? { stamps: [], lists: [] };
}

export function saveState(folder: string, state: State, details: Details): void {
  if (details.lists.length > 0) save(join(folder, 'details'), details);
  else rmSync(join(folder, 'details'), { force: true });
  save(join(folder, 'state'), state);
}

export function loadHistory(folder: string, command: string): CommandHistory {
  return load(join(folder, 'history', shortName(command))) ?? { jobs: {} };
}

export function removeHistory(folder: string, command: string): void {
  rmSync(join(folder, 'history', shortName(command)), { force: true });
}

export function saveHistory(folder: string, command: string, history: CommandHistory): void {
  save(join(folder, 'history', shortName(command)), history);
}
