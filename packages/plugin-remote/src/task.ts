import type { Content, Digest } from '@offload/plugin';
import type { Capabilities } from './capabilities.ts';
import { type Node, toPairs, toWire } from './protocol.ts';
import type { ServerSettings } from './settings.ts';
import { contentOf } from './uploads.ts';

type Input = Content & { executable?: true };

/** A process for a worker. */
export interface RemoteTask {
  argv: string[];
  env: Record<string, string>;
  inputs: Record<string, Input>;
  outputs: string[];
  fresh: boolean;
}

/** Gives the digest of a task's action, and every blob that a worker will ask for. */
export function describeTask(
  { argv, env, inputs, outputs, fresh }: RemoteTask,
  settings: ServerSettings,
  { minorVersion }: Capabilities,
): { action: Digest; contents: Content[] } {
  const contents: Content[] = Object.values(inputs);
  const add = (content: Content): Digest => {
    contents.push(content);
    return content.digest;
  };
  const platform = settings.platform.length > 0 ? { properties: toPairs(settings.platform) } : undefined;
  const command = contentOf('Command', {
    arguments: argv,
    environment: toPairs(Object.entries(env)),
    [minorVersion >= 1 ? 'outputPaths' : 'outputFiles']: outputs.toSorted(),
    platform,
  });
  const action = contentOf('Action', {
    command: toWire(add(command)),
    inputRoot: toWire(directoryOf(Object.entries(inputs), add)),
    doNotCache: fresh || undefined,
    platform: minorVersion >= 2 ? platform : undefined,
  });
  return { action: add(action), contents };
}

/** The API's Merkle tree. */
function directoryOf(inputs: [string, Input][], add: (content: Content) => Digest): Digest {
  const files: Node[] = [];
  const folders = new Map<string, [string, Input][]>();
  for (const [path, input] of inputs) {
    const [name = '', ...rest] = path.split('/');
    if (rest.length === 0) files.push({ name, digest: toWire(input.digest), executable: input.executable });
    else folders.get(name)?.push([rest.join('/'), input]) ?? folders.set(name, [[rest.join('/'), input]]);
  }
  const directories = [...folders].map(([name, inside]) => ({ name, digest: toWire(directoryOf(inside, add)) }));
  const byName = (a: Node, b: Node): number => (a.name < b.name ? -1 : 1);
  return add(contentOf('Directory', { files: files.sort(byName), directories: directories.sort(byName) }));
}
