const BRAND = Symbol.for('offload-build.Problem');

/** Something that the user can mend: what happened, where, and what to do. */
export class Problem extends Error {
  readonly where: string | undefined;
  readonly fix: string | undefined;

  constructor(message: string, details: { where?: string; fix?: string } = {}) {
    super(message);
    this.name = 'Problem';
    this.where = details.where;
    this.fix = details.fix;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** A plugin may import another copy of this class than the one that runs the build. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof Error && BRAND in value;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
