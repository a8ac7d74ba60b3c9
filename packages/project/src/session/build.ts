import { CommandGraph } from '@offload/core';
import { guardListener } from './listener.ts';
import type { BuildOptions, BuiltIns, Summary } from './options.ts';
import { withSession } from './session.ts';
import { summarize, summarizeTargets } from './summary.ts';

export function buildProject(options: BuildOptions, builtIns: BuiltIns): Promise<Summary> {
  return guardListener(options, (guarded) => buildOnce(guarded, builtIns));
}

function buildOnce(options: BuildOptions, builtIns: BuiltIns): Promise<Summary> {
  return summarize(options, (progress) =>
    withSession(options, builtIns, async (session) => {
      const reader = session.reader();
      const loaded = await session.open(reader);
      const project = await session.plan(loaded, reader);
      const build = session.newBuild(new CommandGraph(session.checkout, project.commands));
      progress({ targets: summarizeTargets(project, reader.root), counts: () => build.counts });
      return (await session.run(build, project, loaded).finally(() => session.finish())).ok;
    }),
  );
}
