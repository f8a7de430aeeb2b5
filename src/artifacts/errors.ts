import { isRetryableStatus } from '../api/errors.ts';

/** A failed transfer. The message names the artifact and the cause, and is suitable for a node's status. */
export class ArtifactError extends Error {
  override readonly name = 'ArtifactError';
  /** The object or the output path does not exist. `optional` suppresses only this error. */
  readonly isNotFound: boolean;

  constructor(message: string, isNotFound: boolean) {
    super(message);
    this.isNotFound = isNotFound;
  }
}

export class NotFoundError extends Error {}

/** An error response from a store. */
export class StoreError extends Error {
  readonly isRetryable: boolean;

  constructor(message: string, isRetryable: boolean) {
    super(message);
    this.isRetryable = isRetryable;
  }
}

/** An error with the code and HTTP status of an S3 or OSS response. */
export class ServiceError extends StoreError {
  readonly code: string;
  readonly status: number;

  constructor(code: string, status: number, message: string, isAlwaysRetryable: boolean) {
    super(`${code}: ${message}`, isAlwaysRetryable || isRetryableStatus(status));
    this.code = code;
    this.status = status;
  }
}

/** Redacting a shorter value would corrupt unrelated parts of the message. */
const MIN_REDACTED_LENGTH = 4;

export function redactSecrets(message: string, secrets: string[]): string {
  return secrets
    .map((secret) => secret.trim())
    .filter((secret) => secret.length >= MIN_REDACTED_LENGTH)
    .reduce((text, secret) => text.replaceAll(secret, '***'), message);
}
