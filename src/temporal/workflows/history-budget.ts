// Keeps a Temporal run within the server's default limits. Exceeding several of them terminates the run.
import { proxyActivities, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import type { EngineState } from '../../engine/index.ts';
import { type CheckpointHandle, computeTaskTimeoutMs, type HistoryActivities, type StatusSize } from '../contract.ts';

/** The results of one workflow task's local activities are sent in one message of at most 4 MB. */
const BYTES_PER_TASK = 1_500_000;
const BYTES_PER_MARKER = 600;
/** The cost of a checkpoint is proportional to its size, so a larger one is written less often. */
const CHECKPOINT_BYTES_PER_EVENT = 500;
const MAX_EVENTS = 20_000;
const MAX_ADDED_BYTES = 8_000_000;
/** A replay repeats the evaluation since the last checkpoint within one task. This count takes about 2 s. */
const MAX_REPLAYED_STEPS = 100_000_000;
/** A checkpoint is written only after evaluation that cost at least as much. */
const CHECKPOINT_STEPS_PER_BYTE = 4;
/** Temporal terminates a history at 50 MB, so above this size checkpoint chunks are stored externally. */
export const MAX_INLINE_HISTORY_BYTES = 24_000_000;

export const { endTask } = proxyActivities<HistoryActivities>({ startToCloseTimeout: '30 seconds' });
export const historyActivities = proxyLocalActivities<HistoryActivities>({ startToCloseTimeout: '2 minutes' });

export class HistoryBudget {
  private taskId = 0;
  private bytesInTask = 0;
  /** Includes the restored checkpoint, which is in the history before the budget is created. */
  private readonly initialHistoryBytes = workflowInfo().historySize;
  private readonly checkpointBytes: number;
  private readonly maxAddedBytes: number;
  private readonly state: EngineState;
  private readonly initialStepCount: number;

  constructor(state: EngineState, checkpointHandle?: CheckpointHandle) {
    this.state = state;
    this.initialStepCount = state.usage?.steps ?? 0;
    const externalParts = checkpointHandle?.externalParts ?? [];
    this.checkpointBytes = externalParts.reduce((sum, { bytes }) => sum + bytes, this.initialHistoryBytes);
    // An external checkpoint is expensive, and uses no space in the history.
    this.maxAddedBytes = externalParts.length
      ? Math.max(MAX_INLINE_HISTORY_BYTES - this.initialHistoryBytes, MAX_ADDED_BYTES)
      : Math.min(this.checkpointBytes, MAX_ADDED_BYTES);
  }

  async chargeResult(resultBytes: number): Promise<void> {
    const { historyLength } = workflowInfo();
    this.bytesInTask = (historyLength === this.taskId ? this.bytesInTask : 0) + resultBytes + BYTES_PER_MARKER;
    this.taskId = historyLength;
    if (this.bytesInTask > BYTES_PER_TASK) await endTask();
  }

  shouldContinueAsNew(size: StatusSize): boolean {
    const { continueAsNewSuggested, historyLength, historySize, taskTimeoutMs } = workflowInfo();
    // Version 0.1.0 did not continue as new above this size, and its histories must replay.
    if (historySize > MAX_INLINE_HISTORY_BYTES && size.statusBytes === undefined) return false;
    if (computeTaskTimeoutMs(size) > taskTimeoutMs) return true;
    const stepCount = (this.state.usage?.steps ?? 0) - this.initialStepCount;
    if (stepCount > MAX_REPLAYED_STEPS + (size.statusBytes ?? 0) * CHECKPOINT_STEPS_PER_BYTE) return true;
    const isCostAmortized =
      historyLength > Math.min(this.checkpointBytes / CHECKPOINT_BYTES_PER_EVENT, MAX_EVENTS) ||
      historySize - this.initialHistoryBytes > this.maxAddedBytes;
    return continueAsNewSuggested && isCostAmortized;
  }
}
