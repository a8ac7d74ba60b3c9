import { type CommandExplanation, compareArchs, explainCommands, Problem, suggest } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { describeJob, printable } from '../wording.ts';
import { buildOptionsFrom, PROJECT_OPTIONS } from './build.ts';

type Format = (commands: readonly CommandExplanation[]) => string;

/** Jobs as numbered nodes, so that no name has to serve as an identifier. */
function numbered(commands: readonly CommandExplanation[]): { labels: string[]; edges: [number, number][] } {
  const jobs = commands.flatMap((command) => command.jobs);
  const indexes = new Map(jobs.map((job, index) => [job.id, index]));
  const edges = jobs.flatMap((job, to) =>
    job.after.flatMap((id): [number, number][] => (indexes.has(id) ? [[indexes.get(id) ?? 0, to]] : [])),
  );
  return { labels: jobs.map(describeJob), edges };
}

interface Branch {
  label: string;
  below?: Branch[];
}

function draw(branches: readonly Branch[], indent: string): string {
  return branches
    .map(({ label, below = [] }, index) => {
      const [fork, rail] = index === branches.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      return `${indent}${fork}${printable(label).replaceAll('\n', '\\n')}\n${draw(below, indent + rail)}`;
    })
    .join('');
}

/** Under each command: a line for each arch, then one for the host and the jobs that join them. */
function branchFor({ source, output, jobs }: CommandExplanation): Branch {
  const archs = [...[...new Set(jobs.flatMap((job) => job.arch ?? []))].sort(compareArchs), undefined];
  const steps = (arch: string | undefined): string =>
    [...new Set(jobs.filter((job) => job.arch === arch).map((job) => job.step))].join(' → ');
  if (archs.length === 1) return { label: `${source ?? output}: ${steps(undefined)}` };
  return {
    label: source ?? output,
    below: archs.filter(steps).map((arch) => ({ label: `${arch ?? 'host'}: ${steps(arch)}` })),
  };
}

const FORMATS: Record<string, Format> = {
  tree: (commands) =>
    [...new Set(commands.map((command) => command.target))]
      .map(
        (target) =>
          `${printable(target)}\n${draw(commands.filter((command) => command.target === target).map(branchFor), '')}`,
      )
      .join(''),

  dot(commands) {
    const { labels, edges } = numbered(commands);
    const nodes = labels.map(
      (label, index) => `  n${index} [label="${label.replaceAll('&', '&amp;').replace(/["\\]/g, '\\$&')}"];\n`,
    );
    return `digraph offload {\n  rankdir=LR;\n  node [shape=box];\n${nodes.join('')}${edges.map(([from, to]) => `  n${from} -> n${to};\n`).join('')}}\n`;
  },

  mermaid(commands) {
    const { labels, edges } = numbered(commands);
    const nodes = labels.map(
      (label, index) =>
        `  n${index}["${label.replace(/[^\p{L}\p{N} ./()-]/gu, (char) => `#${char.codePointAt(0)};`)}"]\n`,
    );
    return `flowchart LR\n${nodes.join('')}${edges.map(([from, to]) => `  n${from} --> n${to}\n`).join('')}`;
  },

  json(commands) {
    const jobs = commands
      .flatMap((command) => command.jobs)
      .map(({ id, target, source, arch, step, after }) => ({ id, target, source, arch, step, after }));
    return `${JSON.stringify({ jobs })}\n`;
  },
};

export const graphCommand: Subcommand = {
  usage: '[targets]',
  summary: 'Print the graph of jobs',
  options: {
    ...PROJECT_OPTIONS,
    format: { value: 'NAME', help: 'tree (the default), dot, mermaid or json' },
    json: { help: 'Short for --format json' },
  },
  examples: ['offload graph', 'offload graph --format dot | dot -Tsvg > graph.svg'],
  async run(args) {
    const name = args.has('json') ? 'json' : (args.value('format') ?? 'tree');
    const format = Object.hasOwn(FORMATS, name) ? FORMATS[name] : undefined;
    if (!format)
      throw new Problem(`unknown format "${name}"`, { where: '--format', fix: suggest(name, Object.keys(FORMATS)) });
    process.stdout.write(format(await explainCommands(buildOptionsFrom(args))));
    return 0;
  },
};
