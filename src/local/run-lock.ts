// Only one process may write a run directory. The lock is an abstract socket, which is released on any process exit.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import path from 'node:path';
import { getErrorMessage, UserError } from '../api/errors.ts';
import type { RunDirectory } from './run-directory.ts';

export interface RunDirectoryLock {
  release(): void;
}

function getLockAddress({ root }: RunDirectory): string {
  return `\0tiphys-run-${path.basename(root)}`;
}

/** Returns undefined if the directory is already locked. */
export async function lockRunDirectory(directory: RunDirectory): Promise<RunDirectoryLock | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    await once(server.listen(getLockAddress(directory)), 'listening');
    return { release: (): void => void server.close() };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return undefined;
    throw new UserError(`cannot lock the run directory ${directory.root}: ${getErrorMessage(error)}`);
  }
}

export async function isRunDirectoryLocked(directory: RunDirectory): Promise<boolean> {
  const socket = connect(getLockAddress(directory));
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ECONNREFUSED';
  } finally {
    socket.destroy();
  }
}
