import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage, isRetryableError } from '../api/errors.ts';
import type { Chunks } from './chunks.ts';
import type { ArtifactEnvironment } from './environment.ts';
import { StoreError } from './errors.ts';

const DEFAULT_RETRY_DELAYS_MS: readonly number[] = [250, 1000, 2000, 4000];

/** Makes every error of a response body retryable. Each SDK reports a broken connection with a different error type. */
export async function* markBodyErrorsRetryable(body: Chunks): AsyncGenerator<Buffer> {
  try {
    yield* body;
  } catch (error) {
    throw error instanceof StoreError ? error : new StoreError(`the download failed: ${getErrorMessage(error)}`, true);
  }
}

/** Retries `runOperation` after a transient error. The SDKs' retries are disabled, so that all stores behave alike. */
export async function retryOperation<T>(
  { retryDelaysMs = DEFAULT_RETRY_DELAYS_MS }: Pick<ArtifactEnvironment, 'retryDelaysMs'>,
  runOperation: () => Promise<T>,
): Promise<T> {
  for (let attemptCount = 1; ; attemptCount++) {
    try {
      return await runOperation();
    } catch (error) {
      if (!(error instanceof StoreError ? error.isRetryable : isRetryableError(error))) throw error;
      const delayMs = retryDelaysMs[attemptCount - 1];
      if (delayMs === undefined) throw new StoreError(`${getErrorMessage(error)} (tried ${attemptCount} times)`, false);
      await sleep(delayMs * (1 + Math.random() / 2));
    }
  }
}
