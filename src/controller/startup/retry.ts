// Retries the controller's startup after transient errors.

import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcServiceError } from '@temporalio/client';
import { TransportError } from '@temporalio/worker';
import type { Logger } from 'pino';
import { ClusterError } from '../../api/cluster.ts';
import { classifyError, getErrorCode, getErrorMessage, UserError } from '../../api/errors.ts';

const MIN_RETRY_DELAY_MS = 200;
const MAX_RETRY_DELAY_MS = 5000;
/** An API server that has just started denies every request until it has loaded its roles. */
const DENIAL_GRACE_MS = 15_000;
/** The SDK reports TLS and authentication failures only as the text of a Rust error. */
const TEMPORAL_REJECTION = /InvalidData|Certificate|PrivateKey|Unauthenticated|PermissionDenied|InvalidArgument/;
/** DEADLINE_EXCEEDED, NOT_FOUND (the namespace may be registered later), RESOURCE_EXHAUSTED and UNAVAILABLE. */
const TRANSIENT_GRPC_CODES = [4, 5, 8, 14];
/** PostgreSQL's cannot_connect_now, and MySQL's equivalent. */
const DATABASE_STARTING_CODES = ['57P03', 'PROTOCOL_CONNECTION_LOST'];

/** A condition that ends without a change to this process's flags or environment. */
export class NotReadyError extends UserError {}

function classifyStartupError(error: unknown): 'transient' | 'denied' | 'permanent' {
  if (!(error instanceof Error)) return 'permanent';
  if (error instanceof NotReadyError) return 'transient';
  if (error instanceof TransportError) return TEMPORAL_REJECTION.test(error.message) ? 'denied' : 'transient';
  if (isGrpcServiceError(error)) return TRANSIENT_GRPC_CODES.includes(error.code) ? 'transient' : 'denied';
  const isTransient =
    classifyError(error) === 'transient' || DATABASE_STARTING_CODES.includes(getErrorCode(error) ?? '');
  if (!(error instanceof ClusterError)) return isTransient ? 'transient' : classifyStartupError(error.cause);
  // Credentials that have never been accepted are probably misconfigured.
  const isCredentialError = error.code === 401 || (error.code === 0 && /certificate/i.test(error.message));
  return isTransient && !isCredentialError ? 'transient' : 'denied';
}

/** Calls `startController` until it succeeds. Rethrows a permanent error, or a denial after DENIAL_GRACE_MS. */
export async function retryStartup<T>(startController: () => Promise<T>, log: Logger): Promise<T> {
  let deniedSinceMs: number | undefined;
  for (let delayMs = MIN_RETRY_DELAY_MS; ; delayMs = Math.min(2 * delayMs, MAX_RETRY_DELAY_MS)) {
    try {
      return await startController();
    } catch (error) {
      const errorKind = classifyStartupError(error);
      deniedSinceMs = errorKind === 'denied' ? (deniedSinceMs ?? Date.now()) : undefined;
      if (errorKind === 'permanent' || Date.now() - (deniedSinceMs ?? Infinity) > DENIAL_GRACE_MS) throw error;
      log.warn({ cause: getErrorMessage(error) }, 'not ready; retrying startup');
      await sleep(delayMs);
    }
  }
}
