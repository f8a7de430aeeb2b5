import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const START_TIMEOUT_MS = 120_000;

/** A process that can be killed, suspended and restarted. It is killed when this process exits. */
export class Daemon {
  /** The number of unexpected exits after it was ready. */
  crashCount = 0;
  #child?: ChildProcess;
  #shouldBeRunning = false;
  private readonly logFile: string;
  private readonly command: string[];
  private readonly isReady: (output: string) => unknown;
  private readonly env: Record<string, string>;

  /** `isReady` receives the output since the latest start. It may reject until the process is ready. */
  constructor(
    logFile: string,
    command: string[],
    isReady: (output: string) => unknown,
    env: Record<string, string> = {},
  ) {
    this.logFile = logFile;
    this.command = command;
    this.isReady = isReady;
    this.env = env;
  }

  get isRunning(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  get pid(): number {
    return this.#child?.pid ?? Number.NaN;
  }

  get lastOutput(): string {
    return readFileSync(this.logFile, 'utf8').slice(-2000);
  }

  async start(): Promise<void> {
    const logDescriptor = openSync(this.logFile, 'a');
    const logOffset = readFileSync(this.logFile).length;
    const readNewOutput = () => readFileSync(this.logFile).subarray(logOffset).toString();
    const env = { PATH: process.env.PATH, ...this.env };
    this.#child = spawn('setpriv', ['--pdeathsig=KILL', ...this.command], {
      stdio: ['ignore', logDescriptor, logDescriptor],
      env,
    });
    this.#child.once('exit', () => {
      if (this.#shouldBeRunning) this.crashCount++;
    });
    closeSync(logDescriptor);
    const deadlineMs = Date.now() + START_TIMEOUT_MS;
    while (!(await Promise.resolve(this.isReady(readNewOutput())).catch(() => false))) {
      if (!this.isRunning || Date.now() > deadlineMs)
        throw new Error(`the daemon did not start; ${this.logFile} ends with:\n${this.lastOutput}`);
      await sleep(100);
    }
    this.#shouldBeRunning = true;
  }

  async stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.#shouldBeRunning = false;
    if (this.isRunning && this.#child?.kill(signal)) await once(this.#child, 'exit');
  }

  async freeze(durationMs: number): Promise<void> {
    this.#child?.kill('SIGSTOP');
    await sleep(durationMs);
    this.#child?.kill('SIGCONT');
  }
}
