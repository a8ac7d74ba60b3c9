/** Something that the user can mend: what happened, where, and what to do. */
export class Problem extends Error {
  readonly where: string | undefined;
  readonly fix: string | undefined;

  constructor(message: string, details: { where?: string; fix?: string } = {}) {
    super(message);
    this.name = 'Problem';
    this.where = details.where;
    this.fix = details.fix;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
