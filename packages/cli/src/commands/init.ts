import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { CONFIG_NAMES, examineMachine, Problem, readArchs } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { printable } from '../wording.ts';
import { DIRECTORY } from './build.ts';
import { draftTargets, lookAround } from './draft.ts';
import { starterSource } from './starter.ts';

const USUAL_ARCHS: Record<string, string[]> = { hip: ['gfx90a', 'gfx1030'], cuda: ['sm_80', 'sm_90'] };
const SCRIPTS = { build: 'offload build', watch: 'offload watch' };

export const initCommand: Subcommand = {
  summary: 'Write a config and npm scripts for the sources here',
  options: { ...DIRECTORY, arch: { value: 'LIST', help: 'The archs to build for' } },
  examples: ['offload init', 'offload init --arch sm_90'],
  async run(args) {
    const root = resolve(args.value('directory') ?? '.');
    const existing = CONFIG_NAMES.find((name) => existsSync(join(root, name)));
    if (existing)
      throw new Problem(`${existing} exists already`, { where: root, fix: 'Edit it, or remove it to start anew.' });
    const asked = readArchs(args.values('arch'));
    const name =
      basename(root)
        .replace(/[^\w.-]+/g, '-')
        .replace(/^[.-]+/, '')
        .toLowerCase() || 'app';
    // Read first, so that a broken one stops us before anything is written.
    const manifest = withScripts(root, name);
    mkdirSync(root, { recursive: true });
    const say = (line: string): boolean => process.stdout.write(`${printable(line)}\n`);

    if (lookAround(root).sources.length === 0) {
      const platform =
        asked[0]?.platform ??
        (await examineMachine({ cwd: root }, process.env)).find(({ fault }) => !fault)?.name ??
        'hip';
      const path = `src/main.${platform === 'cuda' ? 'cu' : 'hip'}`;
      mkdirSync(join(root, 'src'), { recursive: true });
      writeFileSync(join(root, path), starterSource(platform), { flag: 'wx' });
      say(`wrote ${path}`);
    }
    const { sources, includes, quoted } = lookAround(root);
    const unused = asked.find(
      (arch) => !sources.some(({ platform }) => platform && (arch.platform ?? platform) === platform),
    );
    if (unused) say(`No source here is for ${unused.name}, so the config leaves it out.`);
    const archs = [...new Set(sources.flatMap((source) => source.platform ?? []))].flatMap((platform) => {
      const own = asked.filter((arch) => (arch.platform ?? platform) === platform).map((arch) => arch.name);
      return own.length > 0 ? own : (USUAL_ARCHS[platform] ?? []);
    });
    const config = {
      ...(archs.length > 0 && { archs }),
      ...(includes.length > 0 && { includes }),
      ...(quoted.length > 0 && { flags: { compile: quoted.flatMap((folder) => ['-iquote', folder]) } }),
      targets: draftTargets(sources, name),
    };
    const text = `import { defineConfig } from 'offload-build';\n\nexport default defineConfig(${asCode(config, 0)});\n`;
    writeFileSync(join(root, 'offload.config.ts'), text, { flag: 'wx' });
    say('wrote offload.config.ts');
    if (manifest.added.length > 0) {
      writeFileSync(join(root, 'package.json'), manifest.text);
      say(`added to package.json: ${manifest.added.join(', ')}`);
    }
    if (!existsSync(join(root, 'node_modules/offload-build')))
      say('The scripts need offload-build among the dev dependencies.');
    say(`Check its archs, then run: ${manifest.added.includes('build') ? 'npm run build' : 'npx offload build'}`);
    return 0;
  },
};

/** The project's package.json with our scripts, where their names are free. It keeps its layout. */
function withScripts(root: string, name: string): { text: string; added: string[] } {
  const path = join(root, 'package.json');
  const old = existsSync(path)
    ? new TextDecoder().decode(readFileSync(path))
    : JSON.stringify({ name, private: true }, null, 2);
  try {
    const manifest = JSON.parse(old) as { scripts?: Record<string, string> };
    const added = Object.entries(SCRIPTS).filter(([script]) => manifest.scripts?.[script] === undefined);
    manifest.scripts = { ...manifest.scripts, ...Object.fromEntries(added) };
    const text = `${JSON.stringify(manifest, null, /^[ \t]+/m.exec(old)?.[0] ?? 2)}\n`;
    return {
      text: old.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text,
      added: added.map(([script]) => script),
    };
  } catch (error) {
    throw new Problem(`package.json is not valid: ${(error as Error).message}`, {
      where: root,
      fix: 'Mend it, and run offload init again.',
    });
  }
}

/** The config, its `targets` and each target get a line for each key. */
function asCode(value: unknown, depth: number): string {
  if (typeof value === 'string') return `'${JSON.stringify(value).slice(1, -1).replaceAll("'", "\\'")}'`;
  if (Array.isArray(value)) return `[${value.map((item) => asCode(item, 3)).join(', ')}]`;
  const entries = Object.entries(value as object).map(
    ([key, item]) => `${/^[a-z]\w*$/i.test(key) ? key : asCode(key, 0)}: ${asCode(item, depth + 1)}`,
  );
  const indent = '  '.repeat(depth);
  return depth >= 3
    ? `{ ${entries.join(', ')} }`
    : `{\n${entries.map((entry) => `${indent}  ${entry},\n`).join('')}${indent}}`;
}
