// Connects to a local run's process, or locks the run directory if it has no process.
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../api/errors.ts';
import type { RunDirectory } from '../../local/run-directory.ts';
import { lockRunDirectory, type RunDirectoryLock } from '../../local/run-lock.ts';
import { createRunProcessClient, type RunProcess } from '../../local/run-socket.ts';

const POLL_INTERVAL_MS = 25;
const CONNECT_TIMEOUT_MS = 30_000;

export type RunConnection = { lock: RunDirectoryLock } | { process: RunProcess; temporalAddress?: string };

/** Polls while the lock holder serves no calls: a run process that is shutting down, or another command. */
export async function connectToRun(directory: RunDirectory): Promise<RunConnection> {
  const process = createRunProcessClient(directory);
  for (const deadlineMs = Date.now() + CONNECT_TIMEOUT_MS; Date.now() < deadlineMs; await sleep(POLL_INTERVAL_MS)) {
    const lock = await lockRunDirectory(directory);
    if (lock) return { lock };
    const address = await process.temporalAddress().catch(() => null);
    if (address !== null) return { process, temporalAddress: address };
  }
  throw new UserError(`timed out waiting for the process that has locked ${directory.root}`);
}

export async function findTemporalAddress(directory: RunDirectory): Promise<string | undefined> {
  for (; ; await sleep(POLL_INTERVAL_MS)) {
    const connection = await connectToRun(directory);
    if ('lock' in connection) return void connection.lock.release();
    if (connection.temporalAddress) return connection.temporalAddress;
  }
}
