// Passes a checkpoint through continue-as-new. Chunks that do not fit in the new run's input are recorded in the old
// history, or stored externally once that history is large.
import { makeContinueAsNewFunc, workflowInfo } from '@temporalio/workflow';
import type { Checkpoint, CheckpointChunk, CheckpointHandle, ExternalPayload, WorkflowInput } from '../contract.ts';
import { CheckpointParser, serializeCheckpoint } from './checkpoint-text.ts';
import { endTask, historyActivities, MAX_INLINE_HISTORY_BYTES } from './history-budget.ts';

/** Nodes compress well, so this many characters usually fit in one payload. */
const CHARACTERS_PER_PART = 8_000_000;
const PART_GROWTH_FACTOR = 1.25;

export function continueWorkflowAsNew(input: WorkflowInput, workflowTaskTimeout?: number): Promise<never> {
  // Temporal would reject an inherited search attribute that has been unregistered. The next run sets its own.
  const options = { workflowTaskTimeout, typedSearchAttributes: [] };
  return makeContinueAsNewFunc<(input: WorkflowInput) => Promise<void>>(options)(input);
}

/** Returns the handle that the next Temporal run passes to `restoreCheckpoint`. */
export async function saveCheckpoint(checkpoint: Checkpoint): Promise<CheckpointHandle> {
  const lines = serializeCheckpoint(checkpoint);
  const externalParts: ExternalPayload[] = [];
  let text = '';
  let inlineChunkCount = 0;
  // Incompressible text is measured about one payload at a time.
  let maxLength = Infinity;
  for (let line = lines.next(); ;) {
    for (; !line.done && text.length < CHARACTERS_PER_PART; line = lines.next()) text += line.value;
    const { workflowId, taskQueue, historySize } = workflowInfo();
    if (text !== '' && historySize > MAX_INLINE_HISTORY_BYTES) {
      const chunk = { text: text.slice(0, CHARACTERS_PER_PART) };
      externalParts.push(await historyActivities.storePart({ workflowId, taskQueue }, chunk));
      text = text.slice(CHARACTERS_PER_PART);
      await endTask();
      continue;
    }
    const length = await historyActivities.lengthThatFits({ text: text.slice(0, maxLength) });
    if (line.done && length === text.length) return { partsLeft: inlineChunkCount, externalParts, text };
    await endTask({ text: text.slice(0, length) });
    text = text.slice(length);
    maxLength = Math.ceil(length * PART_GROWTH_FACTOR);
    inlineChunkCount++;
  }
}

/** Returns undefined if the state has another format, or a history or payload with one of its chunks has expired. */
export async function restoreCheckpoint(handle: CheckpointHandle): Promise<Checkpoint | undefined> {
  const { partsLeft: inlineChunkCount, externalParts = [] } = handle;
  const { workflowId, continuedFromExecutionRunId: runId = '' } = workflowInfo();
  const parser = new CheckpointParser();
  for (let index = 0; index < inlineChunkCount + externalParts.length; index++) {
    const payload = externalParts[index - inlineChunkCount];
    const chunk = payload
      ? ((await historyActivities.fetchPayload({ payload })) as CheckpointChunk | undefined)
      : await historyActivities.partLeft({ workflowId, runId, index });
    if (!chunk) return undefined;
    parser.addChunk(chunk);
    await endTask();
  }
  parser.addChunk(handle);
  return parser.checkpoint;
}
