import { Problem, type Workspace } from '@offload/core';
import type { Plugin, RemoteRequest } from '../../../plugin/src/plugin.ts';

/** Gives a workspace the first remote cache that a plugin offers and, if asked for, the first executor. */
export function attachRemotes(
  workspace: Workspace,
  plugins: readonly Plugin[],
  settings: Omit<RemoteRequest, 'signal' | 'warn'>,
  { execute, dryRun = false }: { execute: boolean; dryRun?: boolean | undefined },
): void {
  let warned = false;
  const warn = (message: string): void => {
    if (!warned) workspace.emit({ type: 'notice', message });
    warned = true;
  };
  const request: RemoteRequest = { ...settings, signal: workspace.signal, warn };
  const first = <T>(offer: (plugin: Plugin) => T | undefined): T | undefined =>
    plugins.reduce<T | undefined>((found, plugin) => found ?? offer(plugin), undefined);
  const cache = first((plugin) => plugin.cache?.(request));
  const executor = execute ? first((plugin) => plugin.executor?.(request)) : undefined;
  if (execute && !executor) {
    throw new Problem('remote execution needs a server', {
      fix: "Set OFFLOAD_REMOTE, or the config's `remote`, to grpc://host:port or grpcs://host:port.",
    });
  }
  if (!dryRun) workspace.attach(cache, executor);
}
