// Encodes and decodes `status.synchronization`, in Argo's format. It survives the loss of the lock manager.
import type { Workflow, WorkflowStatus } from '../api/index.ts';
import { WORKFLOW_NODE } from '../api/node-names.ts';
import { synchronizationStatus } from '../api/schema/status.ts';
import { formatWorkflowId, getIdentity, getLifecycleState, type WorkflowRef } from '../api/workflow.ts';
import { formatLockKey, type Lock } from './lock.ts';
import type { LockRequest } from './table.ts';

interface LockRecord {
  holders: { lock: Lock; node: string }[];
  awaited: Lock[];
}

export interface LockStatus {
  workflowRef: WorkflowRef;
  held: LockRequest[];
  /** Waiting for a lock or for a parallelism slot. */
  isWaiting: boolean;
  /** Implies that it holds a parallelism slot, if it needs one. */
  isRunning: boolean;
}

/** A holder is written as `NAMESPACE/WORKFLOW`, followed by `/NODE_ID` if it is a node. */
export function encodeSynchronization(owner: WorkflowRef, record: LockRecord): WorkflowStatus['synchronization'] {
  const mutexes: { mutex: string; holder: string }[] = [];
  const semaphores = new Map<string, string[]>();
  for (const { lock, node } of record.holders) {
    const holder = `${owner.namespace}/${owner.name}${node === WORKFLOW_NODE ? '' : `/${node}`}`;
    if (lock.kind === 'mutex') mutexes.push({ mutex: lock.name, holder });
    else semaphores.getOrInsert(lock.name, []).push(holder);
  }
  const { mutex = [], semaphore = [] } = Object.groupBy(record.awaited, ({ kind }) => kind);
  return {
    mutex: { holding: mutexes, waiting: mutex.map(({ name }) => ({ mutex: name })) },
    semaphore: {
      holding: Array.from(semaphores, ([name, holders]) => ({ semaphore: name, holders })),
      waiting: semaphore.map(({ name }) => ({ semaphore: name, holders: [] })),
    },
  };
}

/** A malformed `value` has no locks. Any client that can edit the Workflow may have written it. */
export function decodeSynchronization(value: unknown): LockRecord {
  const { mutex, semaphore } = (value ? synchronizationStatus.safeParse(value).data : undefined) ?? {};
  const record: LockRecord = { holders: [], awaited: [] };
  const addHolder = (kind: Lock['kind'], name?: string, holder?: string): void => {
    if (name && holder) record.holders.push({ lock: { kind, name }, node: holder.split('/')[2] ?? WORKFLOW_NODE });
  };
  for (const entry of mutex?.holding ?? []) addHolder('mutex', entry.mutex, entry.holder);
  for (const { semaphore: name, holders = [] } of semaphore?.holding ?? [])
    for (const holder of holders) addHolder('semaphore', name, holder);
  for (const { mutex: name } of mutex?.waiting ?? []) if (name) record.awaited.push({ kind: 'mutex', name });
  for (const { semaphore: name } of semaphore?.waiting ?? [])
    if (name) record.awaited.push({ kind: 'semaphore', name });
  return record;
}

export function buildHolder(workflowRef: WorkflowRef, node: string, locks: string[]): LockRequest {
  return { run: formatWorkflowId(workflowRef), node, locks, priority: 0, createdAtMs: 0, held: true };
}

export function parseLockStatus(workflow: Workflow): LockStatus {
  const workflowRef = getIdentity(workflow);
  const { phase, message, synchronization } = workflow.status ?? {};
  // A workflow that a client has reset must request all of its locks again.
  const isStarted = getLifecycleState(workflow) === 'started';
  const { holders, awaited } = decodeSynchronization(isStarted && synchronization);
  const locksByNode = new Map<string, Set<string>>();
  for (const { lock, node } of holders) locksByNode.getOrInsert(node, new Set()).add(formatLockKey(lock));
  return {
    workflowRef,
    held: Array.from(locksByNode, ([node, locks]) => buildHolder(workflowRef, node, [...locks].sort())),
    isWaiting: awaited.length > 0 || (phase === 'Pending' && Boolean(message)),
    isRunning: isStarted && phase === 'Running',
  };
}
