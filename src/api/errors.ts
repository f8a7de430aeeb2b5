import { ClusterError, hasStatusCode } from './cluster.ts';

export type ErrorKind = 'transient' | 'quotaExceeded' | 'conflict' | 'notFound' | 'permanent';

/** Node's error codes for a connection that failed or broke. */
const CONNECTION_ERROR_CODE =
  /^(EAI_AGAIN|ECONN(ABORTED|REFUSED|RESET)|E(HOST|NET)UNREACH|ENETDOWN|ENOTFOUND|EPIPE|ETIMEDOUT|ERR_STREAM_PREMATURE_CLOSE)$/;
/** For the API server: no connection, credentials being renewed, a timeout, or too many requests. */
const TRANSIENT_CODES = [0, 401, 408, 429];
/** Admission responds 403 with these messages until it is ready. */
const TRANSIENT_MESSAGE = /status unknown for quota|not yet ready to handle request/;
/** A webhook sets the code of its denial, and the API server responds 500 to a request that is too large. */
const PERMANENT_MESSAGE = /denied the request|request is too large|larger than max/;

/** Invalid user input. The command line prints its message, with no stack trace, and exits 1. */
export class UserError extends Error {
  override readonly name: string = 'UserError';
}

/** A retryable failure of a service other than the API server, such as a registry. */
export class TransientError extends Error {
  override readonly name = 'TransientError';
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function getErrorCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

export function isQuotaExceeded(message: string): boolean {
  return message.includes('exceeded quota');
}

/** For HTTP servers other than the API server. */
export function isRetryableStatus(statusCode: number): boolean {
  return statusCode === 408 || statusCode === 429 || (statusCode >= 500 && statusCode !== 501 && statusCode !== 507);
}

function isConnectionError(error: unknown): boolean {
  if (getErrorCode(error) !== 'ERR_PROXY_TUNNEL') return CONNECTION_ERROR_CODE.test(getErrorCode(error) ?? '');
  // There is no status if the proxy timed out or closed the connection.
  const { statusCode } = error as { statusCode?: number };
  return statusCode === undefined || isRetryableStatus(statusCode);
}

/** The only classification of errors by whether a retry can succeed. Each caller chooses the kinds that it retries. */
export function classifyError(error: unknown): ErrorKind {
  if (error instanceof TransientError) return 'transient';
  if (!(error instanceof ClusterError)) return isConnectionError(error) ? 'transient' : 'permanent';
  const { code, reason, message } = error;
  if (PERMANENT_MESSAGE.test(message) || reason === 'AlreadyExists') return 'permanent';
  if (isQuotaExceeded(message)) return 'quotaExceeded';
  if (code >= 500 || TRANSIENT_CODES.includes(code) || TRANSIENT_MESSAGE.test(message)) return 'transient';
  if (code === 404) return 'notFound';
  // A creation conflicts too, when admission loses a race to update a ResourceQuota's usage.
  return code === 409 ? 'conflict' : 'permanent';
}

export function isRetryableError(error: unknown): boolean {
  return ['transient', 'quotaExceeded', 'conflict'].includes(classifyError(error));
}

/** Returns a `catch` handler that resolves to undefined for a ClusterError with one of `codes`, and rethrows others. */
export function ignoreStatusCodes(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatusCode(error, ...codes)) throw error;
  };
}
