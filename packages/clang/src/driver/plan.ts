import type { Plan, Reader } from '@offload/core';
import { driverEnv, type Env, jobEnv, type UserEnv } from '../../../cc/src/command/environment.ts';
import { expandResponseFiles } from '../../../cc/src/command/response-file.ts';
import { replaceSectionInFile } from '../rewrites/elf-section.ts';
import { EMBED } from '../rewrites/host-split.ts';
import { rewrite } from '../rewrites/index.ts';
import { jobsFrom } from './jobs.ts';
import { planInStages } from './linker-wrapper.ts';
import { askDriver, type Listing } from './listing.ts';
import { findObstacle } from './obstacles.ts';
import { plainPlan } from './plain.ts';
import { travel } from './relocate.ts';
import { askDriverAboutUnit, type Unit } from './shared-listing.ts';
import { explore, trace } from './trace.ts';

/** A driver command of a project. */
export interface DriverCommand {
  argv: string[];
  output: string;
  unit?: Unit;
  env: UserEnv;
  exact: boolean;
}

export async function planCommand(
  { argv: given, output, unit, env, exact }: DriverCommand,
  reader: Reader,
): Promise<Plan> {
  const argv = expandResponseFiles(given, reader);
  const listing = await (unit
    ? askDriverAboutUnit(argv, unit, driverEnv(env), reader)
    : askDriver(argv, driverEnv(env), reader));
  if (listing.status !== 0)
    return { jobs: [], stderr: listing.messages || `error: ${argv[0]} failed\n`, refused: listing.status };
  const obstacle = findObstacle(listing);
  return obstacle
    ? plainPlan(argv, output, env, listing, obstacle, reader)
    : planListing(listing, { env: driverEnv(env), exact }, reader);
}

/** The one way from the driver's answer to jobs, for projects and for the launcher. */
export async function planListing(
  listing: Listing,
  { env, exact }: { env: Env; exact: boolean },
  reader: Reader,
): Promise<Plan> {
  const listed = jobsFrom(listing, jobEnv(env), reader);
  const { jobs, notes } = await rewrite(listed.jobs, listing, exact, reader);
  const plan = planInStages(jobs, listing, env);
  return {
    ...plan,
    trace,
    explore,
    travel,
    builtIns: { [EMBED]: replaceSectionInFile },
    deliver: listed.deliver,
    stderr: listing.messages,
    notes: [...notes, ...(plan.notes ?? [])],
  };
}
