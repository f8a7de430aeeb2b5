// Sends a workflow's lock requests to the lock manager. Each reply lists all of the workflow's holders, so any
// difference is corrected.
import { WORKFLOW_NODE } from '../../../api/node-names.ts';
import { diffLockState } from '../../../locks/diff.ts';
import { formatLockKey } from '../../../locks/lock.ts';
import { MAX_LOCK_REQUESTS, PARALLELISM_HOLDER_ID } from '../../../locks/protocol.ts';
import { bufferEvent } from './events.ts';
import { awaitEffect } from './lifecycle.ts';
import type { AcquireCommand, LockReply } from './protocol.ts';
import type { Activity, LocalLockRequest, SessionContext, SessionState } from './state.ts';
import { awaitStatus } from './status.ts';

/** Temporal delivers no signal during a workflow task, so a busy workflow polls for its grants at this interval. */
const POLL_INTERVAL_MS = 1000;
const CAPACITY_MESSAGE = `cannot wait for a lock: ${MAX_LOCK_REQUESTS} workflows and steps already hold or await locks`;

/** The status must show a grant before a pod runs under it, and a holder's completion before its release. */
export function recordLockCommands(context: SessionContext, activity: Activity): void {
  const { state, nowMs } = context;
  const { locks } = state;
  for (const command of activity.commands) {
    if (command.kind === 'acquireLocks') {
      if (command.node === WORKFLOW_NODE && (command.locks.length === 0 || activity.hasParallelismLimit)) {
        const rank = { ...command.rank, overtakes: true };
        addRequest(state, { ...command, node: PARALLELISM_HOLDER_ID, locks: [], rank });
      }
      if (command.locks.length > 0) addRequest(state, command);
    } else if (command.kind === 'releaseLocks') deleteRequest(state, command.node);
    else if (command.kind === 'stopPod' && locks.requests.size > 0) {
      locks.stoppedPods.set(command.podName, state.status.nodes.getDesiredNode(command.node)?.name ?? '');
    }
  }
  locks.isUsed ||= activity.isLockResyncRequired || locks.requests.size + locks.releasedNodeIds.size > 0;
  if (!locks.isUsed) return;
  if (locks.hasUnpersistedGrant || locks.releasedNodeIds.size > 0 || activity.finished) awaitStatus(context, 'write');
  locks.hasUnpersistedGrant = false;
  const isPollDue = activity.taskId !== locks.lastSync.taskId || nowMs > locks.lastSync.atMs + POLL_INTERVAL_MS;
  locks.isSyncDue = activity.isLockResyncRequired || (!locks.waiters.isEmpty && isPollDue);
}

/** Repeats until the lock manager has every request and release. */
export function sendLockUpdate(context: SessionContext, { finished: isFinished }: Activity): 'repeat' | undefined {
  const { state } = context;
  const { locks } = state;
  if (!locks.isUsed) return;
  if (isFinished) {
    locks.isUsed = false;
    awaitEffect(context, {
      kind: 'sendLockUpdate',
      requests: [],
      end: { pods: listStoppedPods(state, WORKFLOW_NODE) },
    });
    return;
  }
  // As in Argo, a workflow gets its parallelism slot before it requests its locks. The reverse order can deadlock.
  const awaitsSlot = locks.requests.get(PARALLELISM_HOLDER_ID)?.held === false;
  const requests = listActiveRequests(state).filter(
    ({ node, held: isHeld, isSent }) => !isSent && (isHeld || node !== WORKFLOW_NODE || !awaitsSlot),
  );
  const releases = Array.from(locks.releasedNodeIds, (node) => ({ node, pods: listStoppedPods(state, node) }));
  if (!locks.isSyncDue && requests.length + releases.length === 0) return;
  locks.releasedNodeIds.clear();
  locks.sentRequests = requests;
  locks.isSyncDue = false;
  awaitEffect(context, { kind: 'sendLockUpdate', requests, releases });
  return 'repeat';
}

export function handleLockReply(context: SessionContext, reply: LockReply): void {
  const { state, nowMs } = context;
  const { locks, status, activity } = state;
  if (!activity || activity.finished) return;
  locks.lastSync = { taskId: activity.taskId, atMs: nowMs };
  const heldNodeIds = new Set(reply.held);
  for (const request of locks.sentRequests) {
    request.isSent = true;
    // A lock that was held before a restart stays held, even if its limit has become invalid.
    const message = reply.limitErrors.get(request.node) ?? (reply.isFull && CAPACITY_MESSAGE);
    if (message && !heldNodeIds.has(request.node)) rejectRequest(context, request.node, message);
  }
  for (const { node, message } of reply.rejected ?? []) rejectRequest(context, node, message);
  const sentNodeIds = { held: [] as string[], waiting: [] as string[] };
  for (const { node, held: isHeld, isSent } of listActiveRequests(state))
    if (isSent) sentNodeIds[isHeld ? 'held' : 'waiting'].push(node);
  const { granted: grantedIds, lost: lostIds, unknown: unknownIds } = diffLockState(sentNodeIds, reply);
  for (const request of grantedIds.flatMap((node) => locks.requests.get(node) ?? [])) grantRequest(context, request);
  for (const request of lostIds.flatMap((node) => locks.requests.get(node) ?? [])) request.isSent = false;
  for (const nodeId of unknownIds) {
    if (locks.requests.has(nodeId) || nodeId === PARALLELISM_HOLDER_ID || nodeId === WORKFLOW_NODE) continue;
    // An incomplete node may be about to request its locks: a restarted engine restores its nodes one by one.
    const isInStatus = status.nodes.getDesiredNode(nodeId) ?? status.nodes.getPersistedNode(nodeId);
    if (!isInStatus || status.nodes.isCompleted(nodeId)) locks.releasedNodeIds.add(nodeId);
  }
  if (locks.releasedNodeIds.size > 0) awaitStatus(context, 'write');
}

function addRequest({ locks }: SessionState, command: AcquireCommand): void {
  if (locks.requests.has(command.node)) return;
  const { held: isHeld = false } = command;
  const queueKey = JSON.stringify([command.locks.map(formatLockKey), command.rank.overtakes]);
  const request = { ...command, queueKey, held: isHeld, isSent: isHeld };
  locks.requests.set(command.node, request);
  locks.hasUnpersistedGrant ||= isHeld;
  (isHeld ? locks.holders : locks.waiters).add(request);
}

function deleteRequest({ locks }: SessionState, nodeId: string): void {
  const request = locks.requests.get(nodeId);
  if (request && !locks.holders.delete(request)) locks.waiters.delete(request);
  locks.requests.delete(nodeId);
  locks.releasedNodeIds.add(nodeId);
}

/** Returns the requests that the lock manager must have. */
function listActiveRequests({ locks }: SessionState): LocalLockRequest[] {
  return [...locks.holders, ...locks.waiters.getLeadingWaiters()];
}

function rejectRequest(context: SessionContext, nodeId: string, message: string): void {
  const node = nodeId === PARALLELISM_HOLDER_ID ? WORKFLOW_NODE : nodeId;
  deleteRequest(context.state, node);
  deleteRequest(context.state, nodeId);
  bufferEvent(context, { kind: 'locksRefused', node, message });
}

function grantRequest(context: SessionContext, request: LocalLockRequest): void {
  const { locks } = context.state;
  request.held = true;
  locks.waiters.delete(request);
  locks.holders.add(request);
  if (request.node !== PARALLELISM_HOLDER_ID) bufferEvent(context, { kind: 'locksGranted', node: request.node });
  else if (!locks.requests.has(WORKFLOW_NODE)) bufferEvent(context, { kind: 'locksGranted', node: WORKFLOW_NODE });
}

/** Returns the stopped pods of the node `nodeId` and of its descendants. */
function listStoppedPods({ locks, status }: SessionState, nodeId: string): string[] {
  const prefix = status.nodes.getDesiredNode(nodeId)?.name ?? '';
  const isDescendant = (name: string): boolean =>
    name.startsWith(prefix) && /^($|[.[(])/.test(name.slice(prefix.length));
  return [...locks.stoppedPods].flatMap(([pod, name]) => (nodeId === WORKFLOW_NODE || isDescendant(name) ? pod : []));
}
