import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, under, type Workspace } from '@offload/core';

/** Those of a finished command's outputs that nobody has changed since it made them. */
export function untouchedOutputs(workspace: Workspace, name: string): string[] {
  const { outputs = [], reads = [] } = workspace.commands.get(name) ?? {};
  const made = new Map(
    reads.flatMap((list) => workspace.validator.facts(list)?.filter(([path]) => outputs.includes(path)) ?? []),
  );
  return [...made].flatMap(([path, fact]) => (workspace.files.fact(path) === fact ? path : []));
}

/**
 * Deletes what earlier builds put in the output folder and no command makes any more, since a clean build wouldn't
 * have it. `isWhole` says that `commands` are all of the project's. True if anything was deleted.
 */
export function removeLeftovers(
  workspace: Workspace,
  commands: readonly Command[],
  outDir: string,
  isWhole: boolean,
): boolean {
  const current = new Set(commands.flatMap((command) => command.outputs));
  const names = new Set(commands.map((command) => command.outputs[0]));
  const folder = `${resolve(workspace.root, outDir)}/`;
  let deleted = false;
  for (const [name, { declared = [], outputs }] of workspace.commands) {
    const dropped = (names.has(name) ? declared : isWhole ? outputs : []).filter((path) => !current.has(path));
    const vanished = isWhole && !names.has(name);
    if (dropped.length === 0 && !vanished) continue;
    for (const path of untouchedOutputs(workspace, name)) {
      if (!dropped.includes(path) || !resolve(workspace.root, path).startsWith(folder)) continue;
      rmSync(under(workspace.root, path), { force: true });
      deleted = true;
    }
    workspace.forgetCommand(name);
  }
  if (deleted) workspace.files.refresh();
  return deleted;
}
