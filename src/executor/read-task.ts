import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { type ExecutorTask, readTaskFromEnv } from '../pod/executor-contract.ts';

/** Reads the container's task from `environment`, or else from the files in `partsDirectory`. */
export function readTask(environment: Record<string, string | undefined>, partsDirectory: string): ExecutorTask {
  const task = readTaskFromEnv(environment);
  if (task) return task;
  const parts: Buffer[] = [];
  const getNextPath = (): string => path.join(partsDirectory, String(parts.length));
  while (existsSync(getNextPath())) parts.push(readFileSync(getNextPath()));
  if (parts.length === 0) {
    throw new Error(`no task in TIPHYS_TASK_0 or ${partsDirectory}: the executor runs only in a workflow's pod`);
  }
  return JSON.parse(gunzipSync(Buffer.concat(parts)).toString());
}
