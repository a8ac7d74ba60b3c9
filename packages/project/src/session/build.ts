import { CommandGraph } from '@offload/core';
import type { LoadedConfig } from '../targets/project.ts';
import type { BuildOptions, Edition, Summary } from './options.ts';
import { Session } from './session.ts';
import { summarize } from './summary.ts';

export function buildProject(options: BuildOptions, edition: Edition): Promise<Summary> {
  return summarize(options, async (progress) => {
    const session = new Session(options, edition);
    let unlock: (() => void) | undefined;
    try {
      const reader = session.workspace.reader();
      const loaded = await session.loadConfig(reader);
      unlock = await session.enter(loaded);
      progress.project = await session.plan(loaded, reader);
      progress.build = session.newBuild(new CommandGraph(session.workspace, progress.project.commands));
      return await session.run(progress.build, progress.project, loaded).finally(() => session.finish());
    } finally {
      unlock?.();
      await session.close();
    }
  });
}

export async function readConfig(options: BuildOptions, edition: Edition): Promise<LoadedConfig> {
  const session = new Session({ ...options, dryRun: true }, edition);
  return session.loadConfig(session.workspace.reader()).finally(() => session.close());
}
