import type { Environment } from '@offload/core';
import { type Replayed, replayCall } from '@offload/project';
import { sourceDigest } from './version.ts';

/** It needs none of the plugins, so that a bundle can leave them out. */
export function replayLaunch(words: readonly string[], env: Environment): Replayed | undefined {
  return replayCall({ words, env, version: sourceDigest });
}
