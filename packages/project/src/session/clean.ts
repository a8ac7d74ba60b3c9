import { rmdirSync, rmSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Profile } from '../config/config.ts';
import { PROFILES } from '../config/settings.ts';
import { ownEntries } from '../targets/compile-commands.ts';
import type { BuildOptions, BuiltIns } from './options.ts';
import { type Session, withSession } from './session.ts';
import { untouchedOutputs } from './stale-outputs.ts';

/**
 * Deletes what builds made: in one profile, or else in all. It goes by the build state and never by a folder's
 * listing, so other files stay, and so do outputs that somebody has changed. Gives the count of outputs.
 */
export async function cleanProject(options: BuildOptions, builtIns: BuiltIns): Promise<number> {
  let removed = 0;
  // The config may give each profile its own `outDir`.
  for (const profile of options.profile ? [options.profile] : (Object.keys(PROFILES) as Profile[]))
    removed += await withSession({ ...options, profile, dryRun: true }, builtIns, cleanProfile);
  return removed;
}

async function cleanProfile(session: Session): Promise<number> {
  const { checkout } = session;
  const { profile } = session.selection;
  const reader = session.reader();
  const loaded = await session.open(reader);
  const outDir = resolve(checkout.root, loaded.outDir);
  const database = `${outDir}/compile_commands.json`;
  const entries = ownEntries(database, reader);
  const recorded = [...checkout.log.records.keys()].flatMap((name) => untouchedOutputs(checkout, name));
  // A build that was killed left no state, but had listed its objects.
  const listed = (entries ?? [])
    .map(({ output }) => output)
    .filter(
      (path) => !checkout.log.records.has(path) && resolve(checkout.root, path).startsWith(`${outDir}/${profile}/`),
    );
  const outputs = [...recorded, ...listed].flatMap((path) => (reader.isFile(path) ? resolve(checkout.root, path) : []));

  const isLast = Object.keys(PROFILES).every(
    (other) => other === profile || !reader.exists(`${outDir}/.offload/${other}`),
  );
  const own = isLast ? [`${outDir}/.offload`, ...(entries ? [database] : [])] : [`${outDir}/.offload/${profile}`];
  for (const path of [...outputs, ...own]) rmSync(path, { recursive: true, force: true });
  for (const folder of new Set([...outputs, ...own].map(dirname))) removeWhileEmpty(folder, outDir, checkout.root);
  return outputs.length;
}

function removeWhileEmpty(folder: string, outDir: string, root: string): void {
  try {
    for (let path = folder; path !== root && `${path}/`.startsWith(`${outDir}/`); path = dirname(path)) rmdirSync(path);
  } catch {
    // It holds other files, or is gone already.
  }
}
