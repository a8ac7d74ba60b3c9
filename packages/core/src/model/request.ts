import type { EngineEvent } from './events.ts';

/** A user's environment variables. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** What one caller brings: a build, a watch or a launched command. */
export interface Request {
  env: Environment;
  signal: AbortSignal | undefined;
  emit(event: EngineEvent): void;
}
