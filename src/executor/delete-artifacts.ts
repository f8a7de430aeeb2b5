// The only container of an artifact GC pod.

import { resolveArtifactLocation } from '../api/artifacts/location.ts';
import { getErrorMessage } from '../api/errors.ts';
import type { Artifact } from '../api/index.ts';
import { mapItemsInOrder } from '../artifacts/chunks.ts';
import { deleteArtifact } from '../artifacts/index.ts';
import type { DeleteTask, TaskOutcome } from '../pod/executor-contract.ts';
import { createArtifactEnvironment, type ExecutorPaths } from './paths.ts';

const MAX_CONCURRENT_DELETIONS = 8;

/** An error for one artifact does not prevent the others from being deleted. */
export async function runDeleteTask({ artifacts, repository }: DeleteTask, paths: ExecutorPaths): Promise<TaskOutcome> {
  async function tryDeleteArtifact(artifact: Artifact): Promise<string | undefined> {
    try {
      await deleteArtifact(resolveArtifactLocation(artifact, repository), createArtifactEnvironment(paths));
      return undefined;
    } catch (error) {
      console.error(getErrorMessage(error));
      return getErrorMessage(error);
    }
  }
  const errorMessages = await Array.fromAsync(mapItemsInOrder(artifacts, MAX_CONCURRENT_DELETIONS, tryDeleteArtifact));
  const message = errorMessages.find((errorMessage) => errorMessage !== undefined);
  const deletionFlags = errorMessages.map((errorMessage) => (errorMessage ? '0' : '1')).join('');
  return message === undefined ? {} : { failure: { phase: 'Error', message }, deleted: deletionFlags };
}
