import { existsSync, readdirSync, rmdirSync, rmSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Profile } from '../config/config.ts';
import { PROFILE_NAME, profileNames, unknownProfile } from '../config/profiles.ts';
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
  // It grows as it is walked: the config may give each profile its own `outDir`, and may have lost some that were built.
  const profiles = new Set([options.profile ?? 'release']);
  for (const profile of profiles) {
    const cleaned = await withSession({ ...options, profile, dryRun: true }, builtIns, cleanProfile);
    removed += cleaned.removed;
    if (!options.profile) for (const other of cleaned.profiles) profiles.add(other);
  }
  return removed;
}

function builtProfiles(outDir: string): Profile[] {
  const folder = `${outDir}/.offload`;
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  return entries.flatMap((entry) => (entry.isDirectory() && PROFILE_NAME.test(entry.name) ? entry.name : []));
}

async function cleanProfile(session: Session): Promise<{ removed: number; profiles: Profile[] }> {
  const { checkout } = session;
  const { profile } = session.selection;
  const reader = session.reader();
  const loaded = await session.open(reader);
  const outDir = resolve(checkout.root, loaded.outDir);
  const built = builtProfiles(outDir);
  const profiles = [...profileNames(loaded.config), ...built];
  if (!profiles.includes(profile)) throw unknownProfile(profile, loaded.config, '--profile');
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

  const isLast = built.every((other) => other === profile);
  const own = isLast ? [`${outDir}/.offload`, ...(entries ? [database] : [])] : [`${outDir}/.offload/${profile}`];
  for (const path of [...outputs, ...own]) rmSync(path, { recursive: true, force: true });
  for (const folder of new Set([...outputs, ...own].map(dirname))) removeWhileEmpty(folder, outDir, checkout.root);
  return { removed: outputs.length, profiles };
}

function removeWhileEmpty(folder: string, outDir: string, root: string): void {
  try {
    for (let path = folder; path !== root && `${path}/`.startsWith(`${outDir}/`); path = dirname(path)) rmdirSync(path);
  } catch {
    // It holds other files, or is gone already.
  }
}
