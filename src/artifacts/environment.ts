import type { SecretKeySelector } from '../api/index.ts';

export interface ArtifactEnvironment {
  readSecret(selector: SecretKeySelector): Promise<string>;
  /** The directory that backs the S3 endpoint `LOCAL_STORE_ENDPOINT`. */
  localStoreDirectory?: string;
  /** The delay before each retry of a transient error. */
  retryDelaysMs?: readonly number[];
  /** A request fails, and is retried, if its connection is idle for this long. */
  idleTimeoutMs?: number;
}

const DEFAULT_IDLE_TIMEOUT_MS = 120_000;

export function getIdleTimeoutMs({ idleTimeoutMs = DEFAULT_IDLE_TIMEOUT_MS }: ArtifactEnvironment): number {
  return idleTimeoutMs;
}

/** Returns the Secret's trimmed value, or undefined if `selector` names no Secret. */
export async function readOptionalSecret(
  selector: SecretKeySelector | undefined,
  environment: Pick<ArtifactEnvironment, 'readSecret'>,
): Promise<string | undefined> {
  return selector?.name ? (await environment.readSecret(selector)).trim() : undefined;
}
