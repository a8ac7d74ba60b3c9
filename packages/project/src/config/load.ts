import { statSync } from 'node:fs';
import { messageOf, Problem, type Reader, under } from '@offload/core';
import * as pluginEntry from '@offload/plugin';
import type { Profile } from './config.ts';
import { checkLimit } from './limits.ts';

export const CONFIG_NAMES = ['ts', 'mts', 'js', 'mjs', 'json'].map((extension) => `offload.config.${extension}`);

export function findConfigFile(reader: Reader): string {
  const [file, other] = CONFIG_NAMES.filter((name) => reader.isFile(name));
  if (file === undefined) {
    throw new Problem(`there is no offload.config.ts in ${reader.root}`, {
      fix: 'Run `offload init` to write one, or name its folder with -C.',
    });
  }
  if (other !== undefined)
    throw new Problem(`both ${file} and ${other} exist`, { where: reader.root, fix: 'Keep one of them.' });
  checkLimit('configBytes', statSync(under(reader.root, file)).size, file);
  return file;
}

let evaluations = 0;

/** The bundle is cached, but evaluated every time: a config may read the environment or the disk. */
export async function evaluateConfig(file: string, profile: Profile, reader: Reader): Promise<unknown> {
  if (file.endsWith('.json')) {
    try {
      return JSON.parse(reader.text(file) ?? '');
    } catch (error) {
      throw new Problem(messageOf(error), {
        where: file,
        fix: 'JSON allows no comments or trailing commas; offload.config.js does.',
      });
    }
  }
  const code = await reader.remember(['config', reader.root, file], async (reader) =>
    (await import('./bundle.ts')).bundleConfig(file, reader),
  );
  Object.assign(globalThis, { [Symbol.for('offload-build/plugin')]: pluginEntry });
  try {
    // The count keeps Node from answering with the module of an earlier evaluation.
    const url = `data:text/javascript;base64,${Buffer.from(`${code}\n// ${evaluations++}`).toString('base64')}`;
    const { default: exported } = (await import(url)) as { default?: { default?: unknown } };
    // CommonJS that a compiler made from `export default`.
    const config = exported?.default ?? exported;
    return await (typeof config === 'function' ? config({ profile }) : config);
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw new Problem(`the config threw: ${messageOf(error).replace(/data:text\/javascript\S+/g, file)}`, {
      where: file,
    });
  }
}
