import { ClusterError } from '../../api/cluster.ts';
import { classifyError, UserError } from '../../api/errors.ts';

/** The stored nodes are missing or corrupt, so repeating the read cannot succeed. */
export class UnreadableStatusError extends UserError {}

/** The API server returns 413 above its request size limit, and 500 above the limits of etcd and its etcd client. */
export function isTooLargeError(error: unknown): boolean {
  if (!(error instanceof ClusterError)) return false;
  return error.code === 413 || /request is too large|larger than max/.test(error.message);
}

/** Returns true if repeating the request is expected to fail again. */
export function isPermanentError(error: unknown): boolean {
  if (!(error instanceof ClusterError)) return error instanceof UnreadableStatusError;
  return error.code !== 409 && classifyError(error) !== 'transient';
}
