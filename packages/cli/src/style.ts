export interface Style {
  enabled: boolean;
  bold(text: string): string;
  dim(text: string): string;
  red(text: string): string;
  yellow(text: string): string;
  green(text: string): string;
}

/** Colours for a terminal, unless `NO_COLOR` is set; `FORCE_COLOR` gives them to a pipe too. */
export function styleFor(stream: { isTTY?: boolean }, env: Record<string, string | undefined> = process.env): Style {
  const forced = env.FORCE_COLOR !== undefined && env.FORCE_COLOR !== '0';
  const enabled = !env.NO_COLOR && (forced || (stream.isTTY === true && env.TERM !== 'dumb'));
  const paint =
    (code: number) =>
    (text: string): string =>
      enabled ? `\x1b[${code}m${text}\x1b[0m` : text;
  return { enabled, bold: paint(1), dim: paint(2), red: paint(31), yellow: paint(33), green: paint(32) };
}
