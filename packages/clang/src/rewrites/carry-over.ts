// Builds the plugin without which a preamble would lose messages. That takes seconds, once for each cache and clang.
import { spawnSync } from 'node:child_process';
import { realpathSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { gistOf, type Job, type Reader, type Runner, toolOf, under } from '@offload/plugin';
import source from './carry-over.cpp?raw';

const PLUGIN = 'carry-over.so';
/** Distributions pack clang's and LLVM's apart. */
const HEADERS = ['clang/Sema/Sema.h', 'llvm/Config/llvm-config.h'];
/** As clang itself is built. */
const COMPILE = ['-std=c++17', '-fno-rtti', '-fno-exceptions', '-fvisibility-inlines-hidden', '-DNDEBUG', '-fPIC'];
/** Its symbols come from the clang that loads it, all at once, so that the trial shows a missing one. */
const LINK = ['-shared', '-nostdlib', '-s', '-Wl,-z,now'];

/** What the plugin says of a header that it can't make whole. */
const UNFIT = /^offload-preamble is unfit: (.*)$/m;
/** A build that fails may take as long as one that doesn't, so it isn't tried for each command. */
const RETRY_MS = 3600e3;

/** A header with an error that waits, and a source that reaches it by a call which leaves no code. */
const TRIAL = {
  header: 'int host(); constexpr int both(bool b) { return b ? host() : 0; }',
  source: '__attribute__((device)) void f() { if (false) both(false); }',
};

function clangOf(job: Job, { root }: Reader): { clang: string; include: string } {
  const clang = realpathSync(under(root, toolOf(job)));
  return { clang, include: resolve(clang, '../../include') };
}

/** Whether the job's clang was installed with the headers that a plugin is built from. */
export function hasPluginHeaders(job: Job, reader: Reader): boolean {
  if (!reader.isFile(toolOf(job))) return false;
  const { include } = clangOf(job, reader);
  return HEADERS.every((name) => reader.isFile(`${include}/${name}`));
}

/** The options that load the plugin into the job's clang, or why there is none. */
export async function loadingCarryOver(runner: Runner, job: Job): Promise<string[] | string> {
  const { clang, include } = clangOf(job, runner.reader);
  const { LD_LIBRARY_PATH } = job.env ?? {};
  const env: Record<string, string> = LD_LIBRARY_PATH ? { LD_LIBRARY_PATH } : {};
  const facts = [toolOf(job), ...HEADERS.map((name) => `${include}/${name}`)].map((path) => runner.reader.fact(path));
  const failure = runner.hint<{ reason: string; at: number }>(['carry-over', source, clang, facts]);
  const last = failure?.get();
  if (last && Date.now() - last.at < RETRY_MS) return last.reason;

  const build: Job = {
    step: 'clang plugin',
    tool: clang,
    env,
    args: [
      ...['--driver-mode=g++', ...COMPILE, '-w', '-fno-access-control', '-I', include, ...LINK],
      ...[{ temp: 'carry-over.cpp', content: source }, '-o', { temp: PLUGIN }],
    ],
    outputs: [PLUGIN],
    effort: 8000,
    memory: 700e6,
  };
  const finish = (folder: string): string | undefined => faultInTrial(clang, env, folder);
  const { ok, stderr, folder, uncacheable } = await runner.shared(build, { anyCheckout: true, isTool: true, finish });
  if (ok) return ['-load', `${folder}/${PLUGIN}`];
  const reason = `our plugin does not work with this clang: ${gistOf(stderr) || stderr.trim().split('\n', 1)[0]}`;
  if (!uncacheable) failure?.set({ reason, at: Date.now() });
  return reason;
}

/** Why a layer can't stand for its headers, if the plugin said so when it was made. */
export function unfitnessIn(stderr: string): string | undefined {
  return UNFIT.exec(stderr)?.[1];
}

/** Clang may load no plugins, or have been built with other options than its headers tell. */
function faultInTrial(clang: string, env: Record<string, string>, folder: string): string | undefined {
  const options = ['-cc1', '-triple', 'amdgcn-amd-amdhsa', '-fcuda-is-device', '-load', `./${PLUGIN}`, '-x', 'hip'];
  const compile = (name: keyof typeof TRIAL, ...args: string[]): string => {
    writeFileSync(`${folder}/${name}`, TRIAL[name]);
    const ended = spawnSync(clang, [...options, ...args, name], { cwd: folder, env, encoding: 'utf8' });
    if (ended.error) throw ended.error;
    return ended.stderr || (ended.signal ? `it was killed by signal ${ended.signal}` : '');
  };
  const said = compile('header', '-emit-pch', '-o', 'pch') || compile('source', '-include-pch', 'pch', '-fsyntax-only');
  return said.includes('holds a message back') ? undefined : said || 'it has no effect';
}
