import { mkdirSync, realpathSync, rmSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import {
  Build,
  type CommandGraph,
  cacheLimit,
  defaultCacheDir,
  type BuildOptions as EngineOptions,
  lock,
  Problem,
  type Reader,
  Workspace,
} from '@offload/core';
import type { Config } from '../config/config.ts';
import { CONFIG_NAMES, evaluateConfig, findConfigFile } from '../config/load.ts';
import { validateConfig } from '../config/schema.ts';
import { mergeConfig, PROFILES } from '../config/settings.ts';
import { projectPath } from '../../../plugin/src/paths.ts';
import type { Plugin } from '../../../plugin/src/plugin.ts';
import { suggest } from '../../../plugin/src/suggest.ts';
import { writeCompileCommands } from '../targets/compile-commands.ts';
import { type LoadedConfig, type Project, planProject, type Selection } from '../targets/project.ts';
import type { BuildOptions, Edition } from './options.ts';
import { attachRemotes } from './remotes.ts';
import { removeLeftovers } from './stale-outputs.ts';

const OPTIONS = "the plugin's options";

/** One project's folder, open for building: the steps that `build` takes once, and `watch` again and again. */
export class Session {
  readonly workspace: Workspace;
  readonly selection: Selection;
  readonly #options: BuildOptions;
  readonly #edition: Edition;
  readonly #lasting: boolean;
  #loaded: LoadedConfig | undefined;
  /** The project whose commands compile_commands.json holds. */
  #listed: Project | undefined;
  #connected: [Config['remote'], Plugin[]] | undefined;

  /** `lasting` is for one that serves many builds. */
  constructor(options: BuildOptions, edition: Edition, lasting = false) {
    const { cwd = '.', profile = 'release', jobs, env = { ...process.env } } = options;
    if (!Object.hasOwn(PROFILES, profile))
      throw new Problem(`unknown profile "${profile}"`, {
        where: '--profile',
        fix: suggest(profile, Object.keys(PROFILES)),
      });
    if (jobs !== undefined && !(Number.isInteger(jobs) && jobs > 0))
      throw new Problem(`${jobs} is not a number of jobs`, { where: '-j', fix: 'Give a whole number, 1 or more.' });
    if (options.verify && (options.cache === false || options.dryRun))
      throw new Problem('--verify compares the cache with a fresh run, so it needs both');
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
      throw new Problem(`there is no folder ${resolve(cwd)}`, { where: '-C' });

    this.#options = options;
    this.#edition = edition;
    this.#lasting = lasting;
    this.selection = {
      profile,
      env,
      targets: options.targets ?? [],
      archs: options.archs ?? [],
      exact: Boolean(options.exact || options.remoteExec),
    };
    this.workspace = new Workspace({
      root: realpathSync(cwd),
      version: edition.version,
      cache: options.cache === false ? undefined : { dir: defaultCacheDir(env), limit: cacheLimit(env) },
      jobs,
      makeflags: env.MAKEFLAGS,
      signal: options.signal,
      emit: (event) => options.onEvent?.(event),
    });
  }

  /** With `extra`, the config need not exist. */
  async loadConfig(reader: Reader, extra?: Partial<Config>): Promise<LoadedConfig> {
    const { profile } = this.selection;
    const builtIn = this.#edition.plugins;
    const isAbsent = extra && !CONFIG_NAMES.some((name) => reader.isFile(name));
    const file = isAbsent ? OPTIONS : findConfigFile(reader);
    const { config: own, plugins } = validateConfig(
      isAbsent ? { targets: {} } : await evaluateConfig(file, profile, reader),
      file,
      builtIn,
    );
    const config = extra ? mergeConfig(own, validateConfig({ ...extra, targets: {} }, OPTIONS, plugins).config) : own;
    await this.#connect(file, config, plugins);
    await this.#disposePlugins();
    this.#loaded = { file, config, plugins, outDir: projectPath(reader.root, config.outDir ?? 'build') };
    return this.#loaded;
  }

  /** Waits for any other build in the same output folder, and takes up the state that it left. Gives the unlock. */
  async enter({ outDir }: LoadedConfig): Promise<() => void> {
    const { workspace } = this;
    const folder = resolve(workspace.root, outDir);
    if (!this.#options.dryRun) mkdirSync(folder, { recursive: true });
    let waited = false;
    const unlock = await lock(workspace.files.exists(folder) ? realpathSync(folder) : folder, workspace.signal, () => {
      waited = true;
      workspace.emit({ type: 'notice', message: `waiting for another build in ${folder}` });
    });
    if (waited) workspace.files.refresh();
    const stateDir = `${folder}/.offload/${this.selection.profile}`;
    if (waited || workspace.stateDir !== stateDir) workspace.openState(stateDir);
    return unlock;
  }

  async plan(loaded: LoadedConfig, reader: Reader): Promise<Project> {
    const project = await planProject(loaded, this.selection, reader);
    const isWhole = this.selection.targets.length === 0;
    // A glob may have matched a leftover.
    const changed = !this.#options.dryRun && removeLeftovers(this.workspace, project.commands, loaded.outDir, isWhole);
    return changed ? this.plan(loaded, reader) : project;
  }

  newBuild(graph: CommandGraph, more: Partial<EngineOptions> = {}): Build {
    const { keepGoing, dryRun, verify, cache } = this.#options;
    const scratchDir = `${this.workspace.stateDir}/tmp/${process.pid}`;
    // A watch without the cache starts from nothing, but then goes on from its own results.
    const reopen = verify || (cache === false && !this.#listed);
    return new Build(graph, { scratchDir, keepGoing, dryRun, verify, reopen, ...more });
  }

  async run(build: Build, project: Project, { outDir, config }: LoadedConfig): Promise<boolean> {
    const { workspace } = this;
    if (this.#options.dryRun) return build.run();

    const database = `${outDir}/compile_commands.json`;
    if (this.#listed !== project || !workspace.files.exists(database)) {
      const others = Object.keys(config.targets).filter(
        (name) => !project.targets.some((target) => target.name === name),
      );
      const isOthers = ({ output }: { output: string }): boolean =>
        others.some((name) => output.includes(`/${name}.dir/`));
      writeCompileCommands(database, project.compileEntries, workspace, others.length > 0 ? isOthers : undefined);
      this.#listed = project;
    }
    const ok = await build.run();
    if (ok && workspace.commandsChanged) build.aids.prune();
    return ok;
  }

  /** Once no job is running. */
  finish(): void {
    const { workspace } = this;
    if (this.#options.dryRun) return;
    // This also clears what a killed build left.
    rmSync(`${workspace.stateDir}/tmp`, { recursive: true, force: true, maxRetries: 3 });
    workspace.saveState();
  }

  async close(): Promise<void> {
    await this.workspace.close();
    await this.#disposePlugins();
  }

  /** A watch keeps its connection, and what it has learnt of the server, while the config says the same. */
  async #connect(file: string, { remote }: Config, plugins: readonly Plugin[]): Promise<void> {
    const offering = plugins.filter((plugin) => plugin.cache || plugin.executor);
    if (isDeepStrictEqual(this.#connected, [remote, offering])) return;
    this.#connected = undefined;
    await this.workspace.detach();
    const { remoteExec = false, dryRun } = this.#options;
    const settings = { remote, file, env: this.selection.env, lasting: this.#lasting };
    attachRemotes(this.workspace, offering, settings, { execute: remoteExec, dryRun });
    this.#connected = [remote, offering];
  }

  async #disposePlugins(): Promise<void> {
    for (const plugin of this.#loaded?.plugins ?? []) await plugin.dispose?.();
  }
}
