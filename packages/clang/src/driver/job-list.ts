/** What the driver prints for `-###`. */
export interface JobList {
  /** Clang's major version; none if the driver is not clang. */
  version?: number;
  /** The triple that it compiles for. */
  target: string;
  installedDir: string;
  configFiles: string[];
  /** Where it looks for config files, besides its own folder. */
  configFolders: string[];
  commands: string[][];
  /** The driver's own warnings and errors. */
  messages: string;
  /** The assembler input that the driver writes itself for a HIP device link. */
  script?: string;
}

const SCRIPT = /^#\s+HIP Object Generator\n[\s\S]*?\.note\.GNU-stack.*\n/m;
const BANNER = /^(?:Thread model|Build config): |^ \(in-process\)$/;

export function parseJobList(output: string): JobList {
  const script = SCRIPT.exec(output)?.[0];
  const text = script ? output.replace(script, '') : output;
  const list: JobList = {
    target: '',
    installedDir: '',
    configFiles: [],
    configFolders: [],
    commands: [],
    messages: '',
    script,
  };
  for (let start = 0; start < text.length; ) {
    const command = parseCommand(text, start);
    if (command) {
      list.commands.push(command.argv);
      start = command.end + 1;
      continue;
    }
    const newline = text.indexOf('\n', start);
    const end = newline < 0 ? text.length : newline;
    addLine(list, text.slice(start, end));
    start = end + 1;
  }
  return list;
}

function addLine(list: JobList, line: string): void {
  const version = /^(?:[\w() -]+ )?clang version (\d+)/.exec(line)?.[1];
  const [, label, value = ''] =
    /^(Target|InstalledDir|Configuration file|(?:System|User) configuration file directory): (.*)$/.exec(line) ?? [];
  if (version) list.version = Number(version);
  else if (label === 'Target') list.target = value;
  else if (label === 'InstalledDir') list.installedDir = value;
  else if (label) list[label.endsWith('directory') ? 'configFolders' : 'configFiles'].push(value);
  else if (!BANNER.test(line)) list.messages += `${line}\n`;
}

/** Each argument is a space and a quoted string, in which a backslash escapes and a newline is just a character. */
function parseCommand(text: string, start: number): { argv: string[]; end: number } | undefined {
  const argv: string[] = [];
  let end = start;
  while (text.startsWith(' "', end)) {
    let close = end + 2;
    while (close < text.length && text[close] !== '"') close += text[close] === '\\' ? 2 : 1;
    if (close >= text.length) return undefined;
    argv.push(text.slice(end + 2, close).replace(/\\(.)/gs, '$1'));
    end = close + 1;
  }
  return argv.length > 0 && (end === text.length || text[end] === '\n') ? { argv, end } : undefined;
}
