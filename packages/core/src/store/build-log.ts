import { type CommandHistory, type CommandRecord, loadHistory, removeHistory, saveHistory } from './state.ts';

/** The finished commands, by their first output, and the history of their jobs. Without a folder, none is kept. */
export class BuildLog {
  changed = false;
  readonly #records: Map<string, CommandRecord>;
  readonly #folder: string | undefined;

  constructor(folder?: string, records: Iterable<[string, CommandRecord]> = []) {
    this.#folder = folder;
    this.#records = new Map(records);
  }

  get records(): ReadonlyMap<string, CommandRecord> {
    return this.#records;
  }

  add(name: string, record: CommandRecord): void {
    this.#records.set(name, record);
    this.changed = true;
  }

  forget(name: string): void {
    if (this.#folder) removeHistory(this.#folder, name);
    this.#records.delete(name);
    this.changed = true;
  }

  history(name: string): CommandHistory {
    return this.#folder ? loadHistory(this.#folder, name) : { jobs: {} };
  }

  saveHistory(name: string, history: CommandHistory): void {
    if (this.#folder) saveHistory(this.#folder, name, history);
  }
}
