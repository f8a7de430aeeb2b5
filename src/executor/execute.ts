// Runs one container's task, and writes the outcome to the container's termination message.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '../api/errors.ts';
import type { Outputs } from '../api/index.ts';
import {
  EXECUTOR_EXIT_CODE,
  type ExecutorTask,
  type ReportAddress,
  type TaskOutcome,
} from '../pod/executor-contract.ts';
import type { PartCounts } from '../pod/output-parts.ts';
import { runCollectTask } from './collect.ts';
import { OutputSpool } from './output-spool.ts';
import type { ExecutorPaths } from './paths.ts';
import { runPrepareTask } from './prepare.ts';
import { writeOutputs } from './task-result.ts';

/** For a task that reports only failures. */
const DEFAULT_MESSAGE_LIMIT_BYTES = 1024;
const BACKUP_TIMEOUT_MS = 3000;

function isWithinLimit(outcome: TaskOutcome, limitBytes: number): boolean {
  return Buffer.byteLength(JSON.stringify(outcome)) <= limitBytes;
}

async function dispatchTask(
  task: ExecutorTask,
  paths: ExecutorPaths,
  partCounts: PartCounts,
  stopSignal: AbortSignal,
): Promise<TaskOutcome> {
  try {
    if (task.kind === 'prepare') return await runPrepareTask(task, paths);
    if (task.kind === 'delete') return await (await import('./delete-artifacts.ts')).runDeleteTask(task, paths);
    const spool = new OutputSpool(task.address, partCounts);
    if (task.kind === 'collect') return await runCollectTask(task, paths, spool, stopSignal);
    const outcome = await (await import('./templates/task.ts')).runTemplateTask(task, paths);
    return { ...outcome, outputs: outcome.outputs && (await spool.addOutputs(outcome.outputs)) };
  } catch (error) {
    return { failure: { phase: 'Error', message: getErrorMessage(error) } };
  }
}

async function offloadOutputs(
  { outputs = {}, ...outcome }: TaskOutcome,
  address: ReportAddress,
  partCounts: PartCounts,
): Promise<TaskOutcome> {
  try {
    await writeOutputs(address, outputs, partCounts);
    return { ...outcome, inTaskResult: true };
  } catch (error) {
    const sizeBytes = Buffer.byteLength(JSON.stringify(outputs));
    const message = `cannot report outputs of ${sizeBytes} bytes: ${getErrorMessage(error)}`;
    console.error(message);
    return { ...outcome, failure: outcome.failure ?? { phase: 'Error', message } };
  }
}

/** A kubelet may delete an evicted pod's containers before it has read their termination messages. */
async function backUpOutputs(address: ReportAddress, outputs: Outputs): Promise<void> {
  const writePromise = writeOutputs(address, outputs, []).catch((error) =>
    console.error(`cannot copy the outputs to a WorkflowTaskResult: ${getErrorMessage(error)}`),
  );
  await Promise.race([writePromise, sleep(BACKUP_TIMEOUT_MS, undefined, { ref: false })]);
}

/** The container's log has the complete message. */
function truncateMessage(outcome: TaskOutcome, limitBytes: number): TaskOutcome {
  const { failure } = outcome;
  if (!failure || failure.message.length < 10 || isWithinLimit(outcome, limitBytes)) return outcome;
  const message = `${failure.message.slice(0, Math.min(limitBytes, failure.message.length * 0.8))}...`;
  if (message === failure.message) return outcome;
  return truncateMessage({ ...outcome, failure: { ...failure, message } }, limitBytes);
}

/** Returns the container's exit code. */
export async function runExecutorTask(task: ExecutorTask, paths: ExecutorPaths): Promise<number> {
  // PID 1 ignores SIGTERM unless it has a handler. `wait` continues, to save the outputs of the stopped step.
  const stopController = new AbortController();
  process.on('SIGTERM', () => (task.kind === 'collect' ? stopController.abort() : process.exit(143)));
  // As in Argo: containers that run as other users must be able to modify the files that this one writes.
  process.umask(0);
  const partCounts: PartCounts = [];
  let outcome = await dispatchTask(task, paths, partCounts, stopController.signal);
  if (outcome.failure) console.error(`Error: ${outcome.failure.message}`);
  const address = 'address' in task ? task.address : undefined;
  const taskLimitBytes = task.kind === 'prepare' ? task.messageLimitBytes : address?.messageLimitBytes;
  const limitBytes = taskLimitBytes ?? DEFAULT_MESSAGE_LIMIT_BYTES + (outcome.deleted?.length ?? 0);
  const hasInlineOutputs = Object.values(outcome.outputs ?? {}).some((value) => value !== undefined);
  if (address && (partCounts.length > 0 || (hasInlineOutputs && !isWithinLimit(outcome, limitBytes)))) {
    outcome = await offloadOutputs(outcome, address, partCounts);
  }
  writeFileSync(paths.terminationLog, JSON.stringify(truncateMessage(outcome, limitBytes)));
  if (address && stopController.signal.aborted && hasInlineOutputs && outcome.outputs)
    await backUpOutputs(address, outcome.outputs);
  return outcome.failure ? EXECUTOR_EXIT_CODE : 0;
}
