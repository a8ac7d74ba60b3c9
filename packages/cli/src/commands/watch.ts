import { type ChildProcess, spawn } from 'node:child_process';
import { type Summary, watch } from '@offload/api';
import { configFolder, killTree, strayProcesses } from '@offload/api/internal';
import type { Subcommand } from '../arguments.ts';
import { interruption } from '../interrupt.ts';
import { styleFor } from '../style.ts';
import type { TestSettings } from '../testing/run-tests.ts';
import { BUILD_OPTIONS, buildOptionsFrom, EXIT_STATUS, reporterFor } from './build.ts';
import { TEST_OPTIONS, testSettingsFrom } from './test.ts';

const GRACE_MS = 2000;
const MARK = 'OFFLOAD_WATCH_PID';

export const watchCommand: Subcommand = {
  usage: '[targets]',
  summary: 'Build, and build again on every change',
  options: {
    ...BUILD_OPTIONS,
    exec: { value: 'COMMAND', help: 'Run a shell command after each good build' },
    test: { help: 'Run the tests after each good build' },
    ...TEST_OPTIONS,
  },
  examples: ['offload watch', 'offload watch --arch native --exec build/release/app'],
  async run(args) {
    const { signal } = interruption();
    const options = buildOptionsFrom(args);
    const report = await reporterFor(args);
    const command = args.value('exec');
    // By its path, since the folder may be replaced.
    const program = command === undefined ? undefined : new Program(command, configFolder(options), args.has('json'));
    const tests = args.has('test') ? new Tests(testSettingsFrom(args)) : undefined;
    const summary = await watch({
      ...options,
      signal,
      onEvent(event) {
        report(event);
        if (event.type === 'change') void tests?.stop();
        if (event.type !== 'summary' || !event.ok || signal.aborted) return;
        program?.restart();
        tests?.restart(event.targets);
      },
    }).finally(() => Promise.all([program?.stop(), tests?.stop()]));
    return EXIT_STATUS[signal.aborted ? 'interrupted' : summary.status];
  },
};

/** The user's `--test`. A change ends the running tests, since their verdict would be of the old code. */
class Tests {
  readonly #settings: TestSettings;
  #running = new AbortController();
  #turn: Promise<unknown> = Promise.resolve();

  constructor(settings: TestSettings) {
    this.#settings = settings;
  }

  restart(targets: Summary['targets']): void {
    const ended = this.stop();
    this.#running = new AbortController();
    const { signal } = this.#running;
    this.#turn = ended.then(async () =>
      (await import('../testing/run-tests.ts')).runTests(targets, this.#settings, signal),
    );
  }

  stop(): Promise<unknown> {
    this.#running.abort();
    return this.#turn;
  }
}

/** The user's `--exec`. One run ends before the next starts. */
class Program {
  readonly #command: string;
  readonly #cwd: string;
  readonly #json: boolean;
  #child: ChildProcess | undefined;
  #turn: Promise<void> = Promise.resolve();

  constructor(command: string, cwd: string, json: boolean) {
    this.#command = command;
    this.#cwd = cwd;
    this.#json = json;
  }

  restart(): void {
    this.#turn = this.stop().then(() => {
      // With --json, standard output is for events alone.
      const child = spawn(this.#command, {
        shell: true,
        cwd: this.#cwd,
        env: { ...process.env, [MARK]: String(process.pid) },
        stdio: ['inherit', this.#json ? 2 : 1, 2],
      });
      this.#child = child;
      const complain = (what: string): boolean =>
        process.stderr.write(`${styleFor(process.stderr).red('--exec')} ${what}\n`);
      child.on('error', (error) => complain(`can't start: ${error.message}`));
      child.on('exit', (status, signal) => {
        if (this.#child !== child) return;
        this.#child = undefined;
        if (status !== 0) complain(`ended with ${signal ?? `status ${status}`}`);
      });
    });
  }

  stop(): Promise<void> {
    this.#turn = this.#turn.then(async () => {
      const pid = this.#child?.pid;
      this.#child = undefined;
      await killTree([...(pid ? [pid] : []), ...strayProcesses(`${MARK}=${process.pid}`)], GRACE_MS);
    });
    return this.#turn;
  }
}
