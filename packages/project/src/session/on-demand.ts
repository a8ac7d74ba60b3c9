import { resolve } from 'node:path';
import {
  type Build,
  CommandGraph,
  type DiagnosticEvent,
  type ErrorEvent,
  type NoticeEvent,
  under,
} from '@offload/core';
import type { Config, TargetConfig } from '../config/config.ts';
import { type CompileEntry, writeCompileCommands } from '../targets/compile-commands.ts';
import { type LoadedConfig, planProject } from '../targets/project.ts';
import type { BuildOptions, Edition, TargetSummary } from './options.ts';
import { Session } from './session.ts';
import { errorEvent } from './summary.ts';

export interface Demanded {
  /** The target, after its deps. Empty if the build failed. */
  targets: TargetSummary[];
  messages: (DiagnosticEvent | NoticeEvent | ErrorEvent)[];
  /** Every path that the builds of this pass have looked at. One that ends in a slash is a folder's listing. */
  watched: string[];
}

const MOST_RETRIES = 3;

/**
 * Builds targets as a bundler comes across them. All share one workspace, and so its slots and its cache.
 * A pass holds the output folder from its first demand until `endPass`.
 */
export class OnDemand {
  readonly root: string;
  readonly #session: Session;
  readonly #extra: Partial<Config>;
  #pass: Promise<{ loaded: LoadedConfig; unlock(): void }> | undefined;
  #messages: Demanded['messages'] = [];
  #entries = new Map<string, CompileEntry>();
  #outputs = new Set<string>();
  #lastBuild: Build | undefined;

  /** `extra` adds to the project's config, and stands in for it if there is none. */
  constructor(options: BuildOptions, extra: Partial<Config>, edition: Edition) {
    const onEvent: BuildOptions['onEvent'] = (event) => {
      if (event.type === 'diagnostic' || event.type === 'notice' || event.type === 'error') this.#messages.push(event);
      options.onEvent?.(event);
    };
    this.#session = new Session({ ...options, onEvent }, edition, true);
    this.#extra = extra;
    this.root = this.#session.workspace.root;
  }

  /** Builds a target of the config, or else the one that is given. */
  async build(name: string, target?: TargetConfig): Promise<Demanded> {
    const { files, unsteady } = this.#session.workspace;
    let targets: TargetSummary[] = [];
    const own = new Set<string>();
    try {
      // The bundler starts to watch only afterwards, so it would miss an edit during the build.
      for (let tries = 0; tries <= MOST_RETRIES; tries++) {
        targets = await this.#buildOnce(name, target, own);
        const changed = this.#watched().filter(
          (path) => !path.endsWith('/') && (unsteady.delete(path) || files.hasChanged(path)),
        );
        if (changed.length === 0) break;
        for (const path of changed) files.forget(path);
      }
    } catch (error) {
      this.#messages.push(errorEvent(error));
    }
    // Other demands are being built beside this one.
    const messages = this.#messages.filter((event) => !('target' in event) || own.has(event.target));
    this.#messages = this.#messages.filter((event) => !messages.includes(event));
    return { targets, messages, watched: this.#watched().map((path) => under(this.root, path)) };
  }

  async endPass(): Promise<void> {
    const pass = await this.#pass?.catch(() => undefined);
    const { workspace } = this.#session;
    this.#pass = undefined;
    try {
      if (!pass) return;
      const isOld = ({ output }: CompileEntry): boolean => !this.#entries.has(output) && workspace.files.exists(output);
      writeCompileCommands(
        `${pass.loaded.outDir}/compile_commands.json`,
        [...this.#entries.values()],
        workspace,
        isOld,
      );
      if (workspace.commandsChanged) this.#lastBuild?.aids.prune();
      this.#session.finish();
      workspace.compact([]);
    } finally {
      this.#entries.clear();
      pass?.unlock();
    }
  }

  async close(): Promise<void> {
    await this.endPass();
    await this.#session.close();
  }

  async #buildOnce(name: string, target: TargetConfig | undefined, own: Set<string>): Promise<TargetSummary[]> {
    const session = this.#session;
    this.#pass ??= this.#beginPass();
    const { loaded } = await this.#pass;
    const config = target ? { ...loaded.config, targets: { [name]: target } } : loaded.config;
    const project = await planProject(
      { ...loaded, config },
      { ...session.selection, targets: [name] },
      session.workspace.reader(),
    );
    for (const planned of project.targets) own.add(planned.name);
    for (const entry of project.compileEntries) this.#entries.set(entry.output, entry);
    for (const command of project.commands) for (const output of command.outputs) this.#outputs.add(output);
    this.#lastBuild = session.newBuild(new CommandGraph(session.workspace, project.commands));
    if (!(await this.#lastBuild.run())) return [];
    return project.targets.map(({ name, kind, archs, outputs }) => ({
      name,
      kind,
      archs: [...archs],
      outputs: outputs.map((path) => resolve(this.root, path)),
    }));
  }

  async #beginPass(): Promise<{ loaded: LoadedConfig; unlock(): void }> {
    const session = this.#session;
    session.workspace.files.refresh();
    const loaded = await session.loadConfig(session.workspace.reader(), this.#extra);
    return { loaded, unlock: await session.enter(loaded) };
  }

  #watched(): string[] {
    const { files, stateDir } = this.#session.workspace;
    const isOurs = (path: string): boolean =>
      this.#outputs.has(path) || path.startsWith(`${stateDir}/`) || path.endsWith('compile_commands.json');
    return files.examined().filter((path) => !isOurs(path));
  }
}
