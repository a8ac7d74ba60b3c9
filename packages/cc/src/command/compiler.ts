import { digestOfJson, findProgram, type Plan, Problem, type Reader, under } from '@offload/core';
import type { Compiler } from '../../../clang/src/discover/find.ts';
import { sdkFlagsIn } from '../../../clang/src/discover/probe.ts';
import type { DriverCommand } from '../../../clang/src/driver/plan.ts';
import { driverEnv, processorFor, type UserEnv } from './environment.ts';

/** A compiler, with what is needed to plan its commands. */
export interface Driver {
  compiler: Compiler;
  isClang: boolean;
  env: UserEnv;
  exact: boolean;
}

export interface Invocation {
  argv: string[];
  recipe: unknown;
  plan(reader: Reader): Promise<Plan>;
}

export interface CompileStep {
  source: string;
  output: string;
  language: string;
  id: string;
  flags: readonly string[];
}

export interface LinkStep {
  inputs: readonly string[];
  output: string;
  /** They follow the inputs. */
  flags: readonly string[];
  /** Those that the objects were compiled with. The link repeats the ones that it must agree on. */
  compileFlags: readonly string[];
  /** Whether any object needs the C++ runtime. */
  cxx: boolean;
}

const LANGUAGE_NAMES: Record<string, string> = { cxx: 'c++' };
const LINK_MUST_AGREE =
  /^-(?:O\w*|g|glldb|ggdb|f(?:no-)?lto(?:=.*)?|f(?:no-)?sanitize=.*|fopenmp(?:=.*)?|pthread|pg|-coverage|fprofile-(?:instr-)?generate(?:=.*)?|stdlib=.*|-target=.*|-sysroot=.*|-gcc-(?:toolchain|install-dir)=.*|m32|m64)$/;

/** The command that compiles one source. `offload` holds a platform's flags, and only such commands get a `-cuid`. */
export function compileCommand(
  driver: Driver,
  step: CompileStep,
  offload?: { before: string[]; after: string[] },
): Invocation {
  const { source, output, id: cuid } = step;
  // Clang 19's new driver makes no use of it, and would warn.
  const pin = step.flags.includes('--offload-new-driver') ? quietly([`-cuid=${cuid}`]) : [`-cuid=${cuid}`];
  const argv = [
    ...driver.compiler,
    ...(offload?.before ?? []),
    ...(driver.isClang ? ['-ffile-compilation-dir=.'] : []),
    ...step.flags,
    ...['-x', LANGUAGE_NAMES[step.language] ?? step.language],
    ...(offload ? [...offload.after, ...pin] : []),
    ...['-c', source, '-o', output],
  ];
  return invocation(driver, { argv, output, unit: { source, output, cuid } });
}

export function linkCommand(driver: Driver, step: LinkStep, offload: readonly string[] = []): Invocation {
  const { inputs, output, flags, compileFlags } = step;
  const agreed = compileFlags.filter(
    (flag, index) =>
      (LINK_MUST_AGREE.test(flag) && !compileFlags[index - 1]?.startsWith('-X')) ||
      [flag, compileFlags[index - 1]].includes('-target'),
  );
  const repeated = [...offload, ...agreed];
  const argv = [
    ...driver.compiler,
    ...(driver.isClang ? [`--driver-mode=${step.cxx ? 'g++' : 'gcc'}`, ...quietly(repeated)] : repeated),
    ...inputs,
    ...flags,
    ...['-o', output],
  ];
  return invocation(driver, { argv, output });
}

function quietly(flags: string[]): string[] {
  return ['--start-no-unused-arguments', ...flags, '--end-no-unused-arguments'];
}

const envDigests = new WeakMap<UserEnv, string>();

function invocation({ isClang, env, exact }: Driver, command: Omit<DriverCommand, 'env' | 'exact'>): Invocation {
  if (!envDigests.has(env)) envDigests.set(env, digestOfJson(driverEnv(env)));
  return {
    argv: command.argv,
    recipe: [command.argv, envDigests.get(env), exact, processorFor(command.argv)],
    // A no-op never loads the planner.
    plan: async (reader) =>
      isClang
        ? (await import('../../../clang/src/driver/plan.ts')).planCommand({ ...command, env, exact }, reader)
        : (await import('../gcc/plan.ts')).planGccCommand({ ...command, env, exact }, reader),
  };
}

/** Finds one of a compiler's own tools. The one on the `PATH` may be too old for its bitcode. */
export async function findTool({ compiler, env, isClang }: Driver, name: string, reader: Reader): Promise<string> {
  const [path, ...flags] = compiler;
  const found = await reader.remember(['program', compiler, name, driverEnv(env)], async (reader) => {
    const ask = async (program: string): Promise<string> =>
      (
        await reader.run([under(reader.root, path), ...flags, `-print-prog-name=${program}`], { env: driverEnv(env) })
      ).stdout.trim();
    reader.depend(path);
    const folder = isClang && name.startsWith('llvm-') ? (await ask('clang')).replace(/\/[^/]*$/, '') : undefined;
    const answer = await ask(name);
    if (folder) reader.depend(`${folder}/`);
    return (
      (folder && !answer.startsWith(`${folder}/`) ? undefined : findProgram(answer, driverEnv(env).PATH, reader)) ??
      null
    );
  });
  if (found) return found;
  throw new Problem(`${name} was not found beside ${path}`, {
    fix: isClang
      ? 'Install the LLVM tools of the same version. On Debian, that is the package llvm-N for clang-N.'
      : 'Install binutils.',
  });
}

/** What a platform adds to a clang that it has chosen. */
export interface Offload {
  sdk: string | undefined;
  language: string;
  archs: readonly string[];
  /** They find the SDK, and come before the user's flags so that those win. */
  sdkFlags: string[];
  archFlags(archs: readonly string[]): string[];
  /** The flags for relocatable device code, given the user's. */
  rdcFlags(flags: readonly string[]): string[];
  deviceLinkFlags: string[];
  hostFlags: string[];
  libraries: string[];
}

export interface OffloadToolchain extends Pick<Offload, 'sdk' | 'archs' | 'hostFlags' | 'libraries'> {
  compile(step: CompileStep & { rdc: boolean; arch?: string | undefined }): Invocation;
  link(step: LinkStep & { rdc: boolean }): Invocation;
  tool(name: string): Promise<string>;
}

const DEVICE_LINK_MUST_AGREE =
  /^--(?:no-)?offload-(?:new-driver|compress.*)$|^-f(?:no-)?offload-lto|^-mcode-object-version=/;

export function offloadToolchain(driver: Driver, offload: Offload, reader: Reader): OffloadToolchain {
  const { sdk, language, archs, sdkFlags, hostFlags, libraries } = offload;
  return {
    sdk,
    archs,
    hostFlags,
    libraries,
    compile(step) {
      if (step.language !== language) return compileCommand(driver, step);
      const after = [
        ...offload.archFlags(step.arch ? [step.arch] : archs),
        ...(step.rdc ? offload.rdcFlags(step.flags) : []),
      ];
      return compileCommand(driver, step, { before: sdkFlags, after });
    },
    link(step) {
      if (!step.rdc) return linkCommand(driver, step);
      const { compileFlags } = step;
      const agreed = [...sdkFlagsIn(compileFlags), ...compileFlags.filter((flag) => DEVICE_LINK_MUST_AGREE.test(flag))];
      const flags = [...offload.archFlags(archs), ...offload.rdcFlags(compileFlags), ...offload.deviceLinkFlags];
      return linkCommand(driver, step, [...sdkFlags, ...agreed, ...flags]);
    },
    tool: (name) => findTool(driver, name, reader),
  };
}
