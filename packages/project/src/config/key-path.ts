/** A key's place, as a user would write it: `targets.app.sources[0]`. */
export function keyPath(keys: readonly unknown[]): string {
  const spell = (key: unknown): string =>
    typeof key === 'string' && /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  return keys.map(spell).join('').replace(/^\./, '');
}
