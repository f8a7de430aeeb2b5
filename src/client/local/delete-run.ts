import { mkdir, rm } from 'node:fs/promises';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { RunDirectory } from '../../local/run-directory.ts';
import type { RunDirectoryLock } from '../../local/run-lock.ts';
import { connectToRun } from './connection.ts';
import { readRunOptions } from './create-run.ts';

const RM_OPTIONS = { recursive: true, force: true };

async function terminateAndLockRun(directory: RunDirectory): Promise<RunDirectoryLock> {
  for (;;) {
    const connection = await connectToRun(directory);
    if ('lock' in connection) return connection.lock;
    // The process may have exited already.
    await connection.process.end().catch(() => {});
  }
}

/** A step can leave files owned by a container's user, which only the container runtime can remove. */
async function removeStepFiles(directory: RunDirectory): Promise<void> {
  const stepDirectories = [directory.claims, directory.artifacts, directory.scratch];
  try {
    for (const stepDirectory of stepDirectories) await rm(stepDirectory, RM_OPTIONS);
  } catch {
    const { chooseRuntime } = await import('../../local/runtimes/choose-runtime.ts');
    await mkdir(directory.scratch, { recursive: true });
    const { runtime } = await chooseRuntime({
      choice: (await readRunOptions(directory)).runtime,
      images: [],
      scratchDirectory: directory.scratch,
      onNotice: (): void => {},
      signal: new AbortController().signal,
    });
    for (const stepDirectory of stepDirectories) await runtime.removeDirectory(stepDirectory);
    await runtime.close();
  }
}

export async function deleteRun(directory: RunDirectory): Promise<void> {
  const lock = await terminateAndLockRun(directory);
  try {
    // Step files are removed first, so that the run is still listed if that fails.
    await removeStepFiles(directory);
    await rm(directory.root, RM_OPTIONS);
  } catch (error) {
    throw new UserError(`cannot remove ${directory.root}: ${getErrorMessage(error)}`);
  } finally {
    lock.release();
  }
}
