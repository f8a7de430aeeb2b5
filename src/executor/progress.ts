// Self-reported progress: the last line of a file that the step writes.
import path from 'node:path';
import { getErrorMessage } from '../api/errors.ts';
import { isProgress, type ReportAddress } from '../pod/executor-contract.ts';
import { PROGRESS_FILE } from '../pod/paths.ts';
import { readTail, resolveSafePath } from './step-files.ts';
import { writeProgress } from './task-result.ts';

const PUBLISH_INTERVAL_MS = 3000;
const MAX_LINE_BYTES = 256;

export function readProgress(runDir: string): string | undefined {
  try {
    const file = resolveSafePath(runDir, path.basename(PROGRESS_FILE));
    const line = file && readTail(file, MAX_LINE_BYTES).bytes.toString().trim().split('\n').at(-1)?.trim();
    return isProgress(line) ? line : undefined;
  } catch {
    return undefined;
  }
}

/** Publishes changes until the returned function is called. An error is logged and does not fail the step. */
export function publishProgress(runDir: string, address: ReportAddress): () => void {
  let publishedProgress: string | undefined;
  const timer = setInterval(() => {
    const progress = readProgress(runDir);
    if (progress === undefined || progress === publishedProgress) return;
    publishedProgress = progress;
    writeProgress(address, progress).catch((error) =>
      console.error(`cannot report progress: ${getErrorMessage(error)}`),
    );
  }, PUBLISH_INTERVAL_MS);
  return () => clearInterval(timer);
}
