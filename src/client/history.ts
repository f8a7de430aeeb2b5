import { getErrorMessage, UserError } from '../api/errors.ts';
import type { History } from '../replay/history.ts';
import type { WorkflowHandle } from './target.ts';

/** Works for running, completed and interrupted workflows. @throws UserError if the history is unavailable. */
export async function fetchHistory(handle: WorkflowHandle): Promise<History> {
  const { backend, key } = handle;
  const history =
    backend.kind === 'cluster'
      ? (await import('./cluster/history.ts')).fetchClusterHistory(backend, key)
      : (await import('./local/history.ts')).fetchLocalHistory(backend, handle);
  return history.catch((error: unknown): never => {
    throw new UserError(`cannot get the history of ${key.name}: ${getErrorMessage(error)}`);
  });
}
