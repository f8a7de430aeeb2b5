// Converts Temporal's events to history segments. No other code outside the sandbox parses local activity results.
//
// Those results are the engine's only input. A failed workflow task records none, and the engine state that it
// produced is discarded too.
import type { Client } from '@temporalio/client';
import { UserError } from '../../api/errors.ts';
import { formatWorkflowId, type WorkflowRef } from '../../api/workflow.ts';
import type { Segment } from '../../replay/history.ts';
import { decodeFirstPayload, EncryptionCodec, type PayloadKeys } from '../codec/encryption-codec.ts';
import { buildWorkflowContext } from '../codec/payload-scope.ts';
import type { ActivityResult, CheckpointHandle, ExternalPayload, LoadResult, WorkflowInput } from '../contract.ts';
import { addNodePage, type CheckpointChunk, type NodePage, type PayloadReference } from '../contract.ts';
import { CheckpointParser } from '../workflows/checkpoint-text.ts';
import { ExternalPayloadStore } from './external-payloads.ts';
import { fetchHistoryEvents, ignoreNotFound } from './history-events.ts';

type ControllerResult = LoadResult | ActivityResult;
type MarkerResult = ControllerResult | CheckpointChunk | PayloadReference | ExternalPayload | number | undefined;

export interface RecordedHistory {
  segments: Segment[];
  /** The last segment may still grow. */
  isOpen: boolean;
}

function appendResult(segments: Segment[], id: string, result: ControllerResult): void {
  if (result.kind === 'start') segments.push({ id, atMs: result.nowMs, start: result.start, batches: [] });
  const segment = segments.at(-1);
  if (!segment || !('decisions' in result)) return;
  // Only the first result after a transition has that transition's digest.
  (segment.batches.at(-1) ?? segment).decisions ??= result.decisions;
  if (result.kind === 'events') segment.batches.push({ atMs: result.nowMs, events: result.events });
}

/** Reads every retained Temporal run of `workflowRef`. @throws UserError if a payload cannot be decrypted. */
export async function readWorkflowHistory(
  client: Client,
  keys: PayloadKeys,
  workflowRef: WorkflowRef,
): Promise<RecordedHistory> {
  const workflowId = formatWorkflowId(workflowRef);
  const segments: Segment[] = [];
  const visitedRunIds = new Set<string>();
  function throwUnreadable(cause: string): never {
    throw new UserError(`the history of ${workflowRef.name} cannot be read: ${cause}`);
  }
  const codec = new EncryptionCodec(keys, throwUnreadable);
  const context = buildWorkflowContext(client.options.namespace, workflowId);
  const store = new ExternalPayloadStore(client, codec);

  async function fetchPayload<T>(payload: ExternalPayload): Promise<T> {
    return JSON.parse(String((await store.get(payload)) ?? throwUnreadable(`its payload ${payload.id} has expired`)));
  }

  /** Skips the results that are checkpoint chunks or node pages. */
  async function resolveResults(results: MarkerResult[], checkpoint?: CheckpointHandle): Promise<ControllerResult[]> {
    const skippedPayloadIds = new Set(checkpoint?.externalParts?.map(({ id }) => id));
    const resolvedResults: ControllerResult[] = [];
    for (const marker of results) {
      if (!marker || typeof marker !== 'object') continue;
      const payload = 'externalPayload' in marker ? marker.externalPayload : undefined;
      const result =
        payload && !skippedPayloadIds.has(payload.id) ? await fetchPayload<ControllerResult>(payload) : marker;
      if (!('kind' in result)) continue;
      resolvedResults.push(result);
      if (result.kind !== 'start') continue;
      for (const page of result.nodePages ?? []) {
        skippedPayloadIds.add(page.id);
        addNodePage(result, await fetchPayload<NodePage>(page));
      }
    }
    return resolvedResults;
  }

  async function readRun(runId: string): Promise<void> {
    if (visitedRunIds.has(runId)) return;
    const [startEvent, ...events] = await fetchHistoryEvents(client, workflowId, runId);
    if (!startEvent) return;
    const { continuedExecutionRunId: previousRunId, input } = startEvent.workflowExecutionStartedEventAttributes ?? {};
    if (previousRunId) await readRun(previousRunId);
    visitedRunIds.add(runId);
    const { carried: checkpoint, offer: preAdmitted } =
      (await decodeFirstPayload<WorkflowInput>(codec, input?.payloads, context)) ?? {};
    const payloads = events.flatMap((event) => event.markerRecordedEventAttributes?.details?.result?.payloads ?? []);
    const results = await Promise.all(
      payloads.map((payload) => decodeFirstPayload<MarkerResult>(codec, [payload], context)),
    );
    if (checkpoint && !visitedRunIds.has(previousRunId ?? '')) {
      const parser = new CheckpointParser();
      for (const result of results.slice(0, checkpoint.partsLeft))
        if (typeof result === 'object' && 'text' in result) parser.addChunk(result);
      for (const payload of checkpoint.externalParts ?? []) parser.addChunk(await fetchPayload(payload));
      parser.addChunk(checkpoint);
      const atMs = Number(startEvent.eventTime?.seconds) * 1000;
      if (parser.checkpoint) segments.push({ id: runId, atMs, state: parser.checkpoint.state, batches: [] });
    }
    const resolvedResults = await resolveResults(results, checkpoint);
    // The controller rejects a pre-admitted input with a first result of kind `unknown`.
    if (preAdmitted && resolvedResults[0]?.kind !== 'unknown') appendResult(segments, runId, preAdmitted);
    for (const result of resolvedResults) appendResult(segments, runId, result);
  }

  const latestRun = await client.workflow.getHandle(workflowId).describe().catch(ignoreNotFound);
  if (!latestRun) return { segments, isOpen: false };
  // The visibility list may lag, but it is the only source of runs that did not continue as new.
  const query = `WorkflowId = ${JSON.stringify(workflowId)}`;
  const listedRuns = await Array.fromAsync(client.workflow.list({ query }));
  const earlierRuns = listedRuns.filter(({ startTime }) => startTime < latestRun.startTime);
  earlierRuns.sort((left, right) => left.startTime.getTime() - right.startTime.getTime());
  for (const { runId } of [...earlierRuns, latestRun]) await readRun(runId);

  const hasMatchingUid = (segment: Segment): boolean =>
    ('start' in segment ? segment.start : segment.state).workflow.uid === workflowRef.uid;
  return { segments: segments.filter(hasMatchingUid), isOpen: latestRun.status.name === 'RUNNING' };
}
