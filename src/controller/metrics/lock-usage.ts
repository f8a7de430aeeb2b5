// Converts the held and pending locks in `status.synchronization` to the labels of Argo's lock metrics.
import { formatLockKey, type Lock } from '../../locks/lock.ts';
import { decodeSynchronization } from '../../locks/status.ts';
import type { Labels } from './definitions.ts';

export interface LockUsage {
  /** One entry for each holder of each lock. */
  held: Map<string, Labels>;
  pending: Labels[];
}

function buildLockLabels(lock: Lock): Labels {
  const [namespace = '', kind, ...name] = lock.name.split('/');
  return {
    type: lock.kind,
    storage: kind === 'Database' ? 'database' : 'configmap',
    lock_name: name.join('/'),
    namespace,
  };
}

export function parseLockUsage(synchronization: unknown): LockUsage | undefined {
  if (!synchronization) return undefined;
  const { holders, awaited: pendingLocks } = decodeSynchronization(synchronization);
  const labelsByHolder = new Map(
    holders.map(({ lock, node }) => [`${formatLockKey(lock)} ${node}`, buildLockLabels(lock)]),
  );
  return { held: labelsByHolder, pending: pendingLocks.map(buildLockLabels) };
}
