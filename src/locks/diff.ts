// Compares the lock manager's state of one workflow with a session's requests, or with the Workflow's status.
import { PARALLELISM_HOLDER_ID, type WorkflowLockState } from './protocol.ts';

/** Lists of node IDs. */
export interface LockDiff {
  /** Waiters that have become holders. */
  granted: string[];
  /** Requests that must be resent. The lock manager only counts its waiters, so if one is lost, all are listed. */
  lost: string[];
  /** Holders that only the lock manager has. */
  unknown: string[];
}

/** `sentIds` has the node IDs of the requests that were sent to the lock manager. */
export function diffLockState(sentIds: { held: string[]; waiting: string[] }, lockState: WorkflowLockState): LockDiff {
  const holderIds = new Set(lockState.held);
  const waiterIds = new Set(sentIds.waiting);
  const pendingIds = [...waiterIds.difference(holderIds)];
  return {
    granted: lockState.held.filter((node) => waiterIds.has(node)),
    lost: [
      ...sentIds.held.filter((node) => !holderIds.has(node)),
      ...(pendingIds.length > lockState.waiting ? pendingIds : []),
    ],
    unknown: [...holderIds.difference(waiterIds).difference(new Set(sentIds.held))],
  };
}

/** The status records neither which nodes wait nor the parallelism slot. */
export function isStatusInSync(
  { held, isWaiting }: { held: { node: string }[]; isWaiting: boolean },
  lockState: WorkflowLockState = { held: [], waiting: 0 },
): boolean {
  const { lost, unknown } = diffLockState({ held: held.map(({ node }) => node), waiting: [] }, lockState);
  if (isWaiting && lockState.waiting === 0) return false;
  return lost.length === 0 && unknown.every((node) => node === PARALLELISM_HOLDER_ID);
}
