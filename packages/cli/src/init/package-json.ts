import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Problem } from '@offload/api/internal';

const SCRIPTS = { build: 'offload build', watch: 'offload watch' };

/** The project's package.json with our scripts, where their names are free. It keeps its layout. */
export function withScripts(root: string, name: string): { text: string; added: string[] } {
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
