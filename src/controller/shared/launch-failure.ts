import { getErrorMessage, isRetryableError } from '../../api/errors.ts';
import { matchesTransientPattern } from '../../api/status/transient-messages.ts';
import type { RequestResult } from '../../engine/index.ts';

export interface LaunchFailure {
  kind: 'waiting' | 'rejected';
  message: string;
}

/** `waiting` means that the pod creation is retried, as it is for any message that matches `transientPattern`. */
export function classifyLaunchFailure(error: unknown, transientPattern?: string): LaunchFailure {
  const message = getErrorMessage(error);
  const isRetryable = isRetryableError(error) || matchesTransientPattern(message, transientPattern);
  return { kind: isRetryable ? 'waiting' : 'rejected', message };
}

export function toRequestResult({ kind, message }: LaunchFailure): RequestResult {
  return { kind: kind === 'waiting' ? 'later' : 'refused', message };
}
