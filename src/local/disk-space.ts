// Detects that a run's file system is full, while reserved space remains to record the completed steps.
import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';

const RESERVED_BYTES = 2 * 1024 * 1024;
/** Random, so that a compressing file system allocates it. */
const PROBE_BLOCK = randomBytes(64 * 1024);
/** Polling is required because Temporal retries a failed write indefinitely, and does not report it. */
const POLL_INTERVAL_MS = 1000;

export function isDiskFullError(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return ['ENOSPC', 'EDQUOT'].includes((error as NodeJS.ErrnoException).code ?? '') || isDiskFullError(error.cause);
}

export function describeFullDisk(directory: string): string {
  return `the disk that holds ${directory} is full`;
}

export class DiskMonitor {
  readonly #fullController = new AbortController();
  readonly #reserveFile: string;
  readonly #probeFile: string;
  readonly #timer = setInterval(() => this.isFull(), POLL_INTERVAL_MS).unref();

  constructor(directory: string) {
    this.#reserveFile = path.join(directory, 'reserved-space');
    this.#probeFile = path.join(directory, 'probe');
    this.#tryWrite(this.#reserveFile, Buffer.alloc(RESERVED_BYTES, PROBE_BLOCK));
  }

  /** Aborted the first time that the disk is full. The reserved space is then released. */
  get signal(): AbortSignal {
    return this.#fullController.signal;
  }

  /** A real write also detects quotas and inode exhaustion. */
  isFull(): boolean {
    if (!this.signal.aborted) {
      this.#tryWrite(this.#probeFile, PROBE_BLOCK);
      rmSync(this.#probeFile, { force: true });
    }
    return this.signal.aborted;
  }

  reportFull(): void {
    this.close();
    this.#fullController.abort();
  }

  close(): void {
    clearInterval(this.#timer);
    rmSync(this.#reserveFile, { force: true });
  }

  #tryWrite(file: string, bytes: Buffer): void {
    try {
      writeFileSync(file, bytes);
    } catch (error) {
      if (isDiskFullError(error)) this.reportFull();
    }
  }
}
