// A Temporal server on a fixed port and a SQLite file, which can be killed, wiped, backed up and restored.
import { copyFile, mkdir, rm } from 'node:fs/promises';
import path from 'node:path';
import { backup, DatabaseSync } from 'node:sqlite';
import getPort, { portNumbers } from 'get-port';
import { Daemon } from './daemon.ts';
import { LOOPBACK } from './fault-injecting-proxy.ts';

/** Returns a port below the ephemeral range, so that the kernel does not assign it while its server is down. */
export function findFreePort(): Promise<number> {
  const firstPort = 10_000 + Math.floor(Math.random() * 20_000);
  return getPort({ host: LOOPBACK, port: portNumbers(firstPort, firstPort + 1000) });
}

export class TemporalDaemon extends Daemon {
  /** The number of times that the database was wiped or restored. */
  lossCount = 0;
  readonly port: number;
  readonly #databaseFile: string;
  readonly #backupFile: string;

  /** All of the server's files are in `directory`. */
  constructor(program: string, port: number, directory: string, extraArguments: string[] = []) {
    const databaseFile = path.join(directory, 'temporal', 'data.db');
    const command = [
      ...[program, 'server', 'start-dev', '--headless', '--log-level=error'],
      ...[`--ip=${LOOPBACK}`, `--port=${port}`, `--db-filename=${databaseFile}`],
      ...['--sqlite-pragma=journal_mode=WAL', '--sqlite-pragma=synchronous=NORMAL', ...extraArguments],
    ];
    super(path.join(directory, 'temporal.log'), command, (output) => output.includes('Server: '), { HOME: directory });
    this.port = port;
    this.#databaseFile = databaseFile;
    this.#backupFile = path.join(directory, 'temporal-backup.db');
  }

  get address(): string {
    return `${LOOPBACK}:${this.port}`;
  }

  /** Call while the server is down, and before its first start. */
  async wipeDatabase(): Promise<void> {
    await rm(path.dirname(this.#databaseFile), { recursive: true, force: true });
    await mkdir(path.dirname(this.#databaseFile));
    this.lossCount++;
  }

  /** Takes a consistent copy while the server runs. */
  async backUpDatabase(): Promise<void> {
    await rm(this.#backupFile, { force: true });
    using database = new DatabaseSync(this.#databaseFile, { readOnly: true, timeout: 10_000 });
    // In a single step, because a concurrent write restarts a backup that is between two steps.
    await backup(database, this.#backupFile, { rate: 2 ** 30 });
  }

  /** Call while the server is down. */
  async restoreDatabase(): Promise<void> {
    await this.wipeDatabase();
    await copyFile(this.#backupFile, this.#databaseFile);
  }
}
