import { under } from '../disk/paths.ts';
import { linkage } from '../disk/tool.ts';
import type { Reader } from '../model/reader.ts';
import type { Program } from './services.ts';

/** All that it takes to start a tool on another machine. Nothing for a script or a static program. */
export function programAt(
  tool: string,
  env: Record<string, string> | undefined,
  reader: Reader,
): Promise<Program | undefined> {
  const LD_LIBRARY_PATH = env?.LD_LIBRARY_PATH ?? '';
  return reader.remember(['tool files', under(reader.root, tool), LD_LIBRARY_PATH], async (reader) => {
    const { libraries, loader } = await linkage(tool, LD_LIBRARY_PATH, reader);
    const content = (path: string): Program['file'] => ({ path: under(reader.root, path), digest: reader.fact(path) });
    if (!loader) return undefined;
    const named = [...libraries].map(([name, path]) => [name, content(path)]);
    return { file: content(tool), loader: content(loader), libraries: Object.fromEntries(named) };
  });
}
