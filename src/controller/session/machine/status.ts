// Reads and writes the Workflow object, one operation at a time. Every write is conditional on a resource version.
// After a conflict the object is read again and its edits go to the engine, so they are never overwritten.
import { hasStatusCode } from '../../../api/cluster.ts';
import { getErrorMessage } from '../../../api/errors.ts';
import type { Workflow } from '../../../api/index.ts';
import { createMergePatch } from '../../../api/json/merge-patch.ts';
import { HISTORY_POSITION_ANNOTATION, LABEL, REPLICA_ANNOTATION, WRITER_ANNOTATION } from '../../../api/labels.ts';
import { isTerminalPhase } from '../../../api/status/node-phase.ts';
import { getLifecycleState } from '../../../api/workflow.ts';
import type { StatusUpdate } from '../../../engine/index.ts';
import { isPermanentError, isTooLargeError } from '../../../storage/nodes/errors.ts';
import type { DecodedNodes, EncodedStatus } from '../../../storage/nodes/status-encoder.ts';
import { measureFixedFields } from '../../../storage/nodes/status-view.ts';
import { isHistoryBehind } from '../../shared/history-position.ts';
import { getMutableSpecFields } from '../../shared/mutable-spec.ts';
import { bufferEvent } from './events.ts';
import { closeSession, setTimer } from './lifecycle.ts';
import type { StatusInput } from './protocol.ts';
import type { SessionContext, SessionState, StatusOperation } from './state.ts';

/** A workflow that completes sooner is written once. */
const MIN_DEBOUNCE_MS = 500;
const MAX_DELAY_MS = 5000;
/** Writes take at most 1/15 of the time, so they become rarer as the object grows or the API server slows down. */
const DEBOUNCE_PER_WRITE_MS = 15;
/** With the backoff this takes over 10 s, which outlasts a change of RBAC rules or of a webhook. */
const MAX_REJECTIONS = 9;

/** `position` is the history position that produced `update`. */
export function applyUpdate(context: SessionContext, update: StatusUpdate, position?: string): void {
  const { status, timers } = context.state;
  const { desired, persistedFields } = status;
  const fields = { ...desired.fields, ...update.status };
  status.nodes.apply(update);
  status.desired = {
    sequence: desired.sequence + 1,
    fields,
    metadata: update.metadata ?? desired.metadata,
    position: position ?? desired.position,
  };
  if (update.status.storedTemplates || update.status.storedWorkflowTemplateSpec) {
    const addedFields = createMergePatch(persistedFields, { ...fields, outputs: persistedFields.outputs });
    status.bytesWithoutNodes += JSON.stringify(addedFields ?? {}).length;
  }
  const delayMs = Math.min(Math.max(status.lastWriteDurationMs * DEBOUNCE_PER_WRITE_MS, MIN_DEBOUNCE_MS), MAX_DELAY_MS);
  if (!timers.has('statusDebounce')) setTimer(context, 'statusDebounce', context.nowMs + delayMs);
}

/** Blocks the activity's next stage until the object has been read again, or has every update that was applied. */
export function awaitStatus({ state: { status, activity } }: SessionContext, operation: 'read' | 'write'): void {
  status.requestedSequence[operation] =
    operation === 'read' ? status.requestedSequence.read + 1 : status.desired.sequence;
  if (activity) activity.barrier = { ...status.requestedSequence };
}

/** Starts the next operation, unless one is in flight or a backoff is running. */
export function advanceStatus(context: SessionContext): void {
  const { state, nowMs, effects } = context;
  const { status } = state;
  const { desired, requestedSequence, completedSequence } = status;
  if (status.operation || state.timers.has('statusRetry')) return;
  evaluateWatchEvent(state);
  const operation = { sequence: desired.sequence, desired, changes: [], startedAtMs: nowMs, sentAtMs: nowMs };
  if (status.retry?.isInvalid && desired.metadata) {
    // One rejected label must block neither the status nor the other labels, annotations and finalizers.
    status.operation = { ...operation, kind: 'metadata' };
    effects.push({ kind: 'patchMetadataEntries', metadata: desired.metadata });
  } else if (requestedSequence.read > completedSequence.read) {
    status.operation = { ...operation, kind: 'read', sequence: requestedSequence.read };
    effects.push({ kind: 'readObject' });
  } else if (requestedSequence.write > completedSequence.write) {
    const changes = status.nodes.takeChanges();
    const availableBytes = status.maxObjectBytes - status.bytesWithoutNodes;
    const { finalizers } = desired.metadata ?? {};
    status.operation = { ...operation, kind: 'write', changes };
    setTimer(context, 'statusDebounce', undefined);
    effects.push({ kind: 'encodeStatus', changes, outputs: desired.fields.outputs, availableBytes, finalizers });
  }
}

/** A resource version that this session neither wrote nor read is a client's edit. */
function evaluateWatchEvent({ status }: SessionState): void {
  if (!status.watchEvent) return;
  const { resourceVersion } = status.watchEvent;
  status.watchEvent = undefined;
  if (resourceVersion === undefined || !status.observedVersions.has(resourceVersion)) status.requestedSequence.read++;
  for (const version of status.observedVersions) {
    if (version === resourceVersion || version === status.object?.resourceVersion) break;
    status.observedVersions.delete(version);
  }
}

export function handleStatusInput(context: SessionContext, input: StatusInput): void {
  const { status } = context.state;
  const { operation } = status;
  if (!operation) return;
  switch (input.kind) {
    case 'objectRead':
      return handleObjectRead(context, input.workflow);
    case 'statusEncoded':
      return patchStatus(context, operation, input.encodedStatus);
    case 'nodesDecoded':
      syncFromObject(context, input.workflow, input.decodedNodes, operation.sentAtMs);
      return completeOperation(context.state, operation);
    case 'statusWritten':
      status.object = { ...status.object, resourceVersion: input.resourceVersion };
      status.object.writerId = context.state.options.sessionId;
      status.observedVersions.add(input.resourceVersion);
      status.confirmedAtMs = operation.sentAtMs;
      return commitWrite(context, operation, input.encodedStatus);
    case 'metadataWritten':
      return completeOperation(context.state, operation);
    case 'workflowFailed':
      // The read is still pending. Its repetition finds the workflow completed, and closes the session.
      status.operation = status.failureCause = undefined;
      return;
  }
}

function completeOperation({ status }: SessionState, { kind, sequence, desired }: StatusOperation): void {
  status.operation = undefined;
  if (kind !== 'metadata') status.completedSequence[kind] = sequence;
  if (kind !== 'read' && status.desired.metadata === desired.metadata) {
    status.desired = { ...status.desired, metadata: undefined };
  }
  if (status.retry?.kind === kind) status.retry = undefined;
}

function handleObjectRead(context: SessionContext, workflow: Workflow | undefined): void {
  const { state, effects } = context;
  const { object, basePosition, failureCause: cause } = state.status;
  const lifecycleState = workflow && getLifecycleState(workflow);
  if (!workflow || lifecycleState === 'completed') return closeSession(context, 'over');
  if (lifecycleState === 'reset' || (basePosition && isHistoryBehind(basePosition, workflow))) {
    return closeSession(context, 'reopened');
  }
  const writerId = workflow.metadata.annotations?.[WRITER_ANNOTATION] ?? object?.writerId;
  if (object && writerId !== object.writerId && writerId !== state.options.sessionId) {
    return closeSession(context, 'unknown');
  }
  const controls = getMutableSpecFields(workflow);
  if (JSON.stringify(controls) !== JSON.stringify(state.mutableSpec))
    bufferEvent(context, { kind: 'controls', controls });
  state.mutableSpec = controls;
  effects.push(cause === undefined ? { kind: 'decodeNodes', workflow } : { kind: 'failWorkflow', workflow, cause });
}

/** Makes `workflow`, which was current at `readAtMs`, the base of the next write. */
export function syncFromObject(
  context: SessionContext,
  workflow: Workflow,
  { nodes, isSubset, isChunked = false, isLogMissing }: DecodedNodes,
  readAtMs: number,
): void {
  const { status } = context.state;
  const { resourceVersion, finalizers, annotations } = workflow.metadata;
  const { nodes: _, compressedNodes, offloadNodeStatusVersion, ...fields } = workflow.status ?? {};
  status.object = { resourceVersion, finalizers, writerId: annotations?.[WRITER_ANNOTATION] };
  status.observedVersions.add(resourceVersion);
  status.persistedFields = fields;
  status.bytesWithoutNodes = measureFixedFields(workflow);
  status.confirmedAtMs = readAtMs;
  status.isChunked = isChunked;
  status.isLogMissing = isLogMissing;
  const editedNodes = isSubset ? status.nodes.mergePersisted(nodes) : status.nodes.replacePersisted(nodes);
  for (const node of editedNodes) bufferEvent(context, { kind: 'recorded', status: node });
}

function buildFields(
  { status }: SessionState,
  { desired: { fields } }: StatusOperation,
  { outputs, condition }: EncodedStatus,
): StatusUpdate['status'] {
  const conditions = condition ? [...(fields.conditions ?? []), condition] : fields.conditions;
  return { ...status.persistedFields, ...fields, outputs, conditions };
}

function patchStatus(context: SessionContext, operation: StatusOperation, encodedStatus: EncodedStatus): void {
  const { status, options } = context.state;
  const { fields, metadata: addedMetadata, position } = operation.desired;
  const fieldsPatch = createMergePatch(status.persistedFields, buildFields(context.state, operation, encodedStatus));
  const statusPatch = { ...fieldsPatch, ...encodedStatus.nodesPatch };
  if (Object.keys(statusPatch).length === 0 && !addedMetadata) return commitWrite(context, operation, encodedStatus);
  const { labels, annotations, finalizers } = addedMetadata ?? {};
  const isCompleted = isTerminalPhase(fields.phase ?? undefined);
  const metadata = {
    uid: options.workflowRef.uid,
    resourceVersion: status.object?.resourceVersion,
    labels: { ...labels, [LABEL.phase]: fields.phase, [LABEL.completed]: String(isCompleted) },
    annotations: {
      ...annotations,
      ...encodedStatus.annotations,
      [HISTORY_POSITION_ANNOTATION]: position,
      [REPLICA_ANNOTATION]: options.replicaId,
      [WRITER_ANNOTATION]: options.sessionId,
    },
    ...(finalizers?.length && { finalizers: [...new Set([...(status.object?.finalizers ?? []), ...finalizers])] }),
  };
  operation.sentAtMs = context.nowMs;
  context.effects.push({ kind: 'patchStatus', patch: { metadata, status: statusPatch }, encodedStatus });
}

function commitWrite(context: SessionContext, operation: StatusOperation, encodedStatus: EncodedStatus): void {
  const { state, nowMs, effects } = context;
  const { status, pods } = state;
  const nodes = operation.changes.map((node) => ({ before: status.nodes.getPersistedNode(node.id), after: node }));
  const write = { nodes, statusBefore: status.persistedFields, status: buildFields(state, operation, encodedStatus) };
  status.nodes.commit(operation.changes);
  status.persistedFields = write.status;
  status.isChunked = encodedStatus.storage.mode === 'chunked';
  status.basePosition = undefined;
  status.lastWriteDurationMs = nowMs - operation.startedAtMs;
  completeOperation(state, operation);
  effects.push({ kind: 'commitStatus', encodedStatus, write });
  const candidateIds = [...pods.releasableNodeIds, ...operation.changes.map(({ id }) => id)];
  const nodeIds = new Set(candidateIds.filter((id) => status.nodes.isResultDurable(id)));
  pods.releasableNodeIds.clear();
  if (nodeIds.size > 0) effects.push({ kind: 'releaseSteps', nodeIds });
}

export function handleStatusFailure(context: SessionContext, error: unknown): void {
  const { status, closeReason } = context.state;
  if (!status.operation || closeReason) return;
  const { kind, changes } = status.operation;
  const isFailingWorkflow = status.failureCause !== undefined;
  status.operation = status.failureCause = undefined;
  status.nodes.restore(changes);
  status.retry ??= { kind, failureCount: 0, rejectionCount: 0 };
  const { retry } = status;
  const failureIndex = retry.failureCount++;
  retry.isInvalid = hasStatusCode(error, 422) || kind === 'metadata';
  if (hasStatusCode(error, 404, 409, 422)) status.requestedSequence.read++;
  if (failureIndex === 0 && hasStatusCode(error, 404, 409)) return;
  const text = `cannot ${isFailingWorkflow ? 'set the workflow to Error' : 'write the status'}; retrying`;
  if (!hasStatusCode(error, 409)) context.effects.push({ kind: 'logWarning', text, error });
  // The size estimate ignores the API server's encoding, in which a character can take six bytes.
  if (isTooLargeError(error)) status.maxObjectBytes /= 2;
  if (!isFailingWorkflow && isPermanentError(error) && ++retry.rejectionCount >= MAX_REJECTIONS) {
    status.failureCause = getErrorMessage(error);
    status.requestedSequence.read++;
    retry.isInvalid = false;
  } else setTimer(context, 'statusRetry', context.nowMs + Math.min(50 * 2 ** failureIndex, MAX_DELAY_MS));
}
