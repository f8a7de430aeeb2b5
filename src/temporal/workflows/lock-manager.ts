// The Temporal workflow that grants the mutexes, semaphores and parallelism slots of one task queue.
import * as temporal from '@temporalio/workflow';
import { LockManagerState } from '../../locks/manager-state.ts';
import type { LockActivities, LockManagerCheckpoint, LockMessage, WorkflowLockState } from '../../locks/protocol.ts';
import { LOCK_SNAPSHOT_QUERY, LOCK_UPDATE, POLL_SIGNAL } from '../contract.ts';

/** Far below Temporal's limits, because after a failover lock requests wait while this many events are replayed. */
const MAX_EVENTS_PER_RUN = 1500;
const MAX_CONCURRENT_SIGNALS = 200;
/** After a recovery, grants are delayed until the waiters have resent their requests, which preserves their order. */
const REQUEUE_DELAY_MS = 3000;
const MIN_POLL_INTERVAL_MS = 1000;
const MAX_POLL_INTERVAL_MS = 15_000;

const { recoverLocks } = temporal.proxyActivities<LockActivities>({
  startToCloseTimeout: '2 minutes',
  // Every lock request waits for this activity, also if the replica that started it has terminated.
  heartbeatTimeout: '10 seconds',
  retry: { maximumInterval: '5 seconds' },
});
const { countEndedPods: countTerminatedPods } = temporal.proxyActivities<LockActivities>({
  startToCloseTimeout: '20 seconds',
  retry: { maximumAttempts: 1 },
});

/** Without `checkpoint`, the holders are recovered from the Workflow objects, and updates wait for that recovery. */
export async function runLockManager(checkpoint?: LockManagerCheckpoint): Promise<void> {
  const statePromise = checkpoint ? Promise.resolve(new LockManagerState(checkpoint)) : recoverState();
  let isStale = false;
  // Temporal rejects an update that finds no handler, so these are set before anything is awaited.
  const update = temporal.defineUpdate<WorkflowLockState[], [LockMessage[], number?]>(LOCK_UPDATE);
  temporal.setHandler(update, async (batch, storedVersion) => {
    const currentState = await statePromise;
    // Grants reach workflows only through these responses, so none is used before this check.
    isStale ||= (storedVersion ?? 0) > currentState.version;
    if (isStale) {
      const cause = `lock state version ${currentState.version} is behind the stored version ${storedVersion}`;
      throw temporal.ApplicationFailure.nonRetryable(`${cause}; recovering from the Workflow objects`);
    }
    const lockStates = currentState.applyMessages(batch);
    // A replica of version 0.1.0 sends no version, so its update proves nothing about this state.
    if (storedVersion === undefined) return lockStates;
    const version = currentState.advanceVersion(Date.now());
    return lockStates.map((lockState) => ({ ...lockState, version }));
  });
  let readyState: LockManagerState | undefined;
  temporal.setHandler(temporal.defineQuery(LOCK_SNAPSHOT_QUERY), () => readyState?.getSnapshot());
  const state = await statePromise;
  readyState = state;
  if (state.isPaused) await temporal.sleep(REQUEUE_DELAY_MS);
  state.isPaused = false;
  state.grantLocks();

  const loops = Promise.all([signalGrantees(state), processPendingReleases(state)]);
  await Promise.race([loops, temporal.condition(() => isStale)]);
  await temporal.condition(temporal.allHandlersFinished);
  await temporal.continueAsNew<typeof runLockManager>(isStale ? undefined : state.toCheckpoint());
}

async function recoverState(): Promise<LockManagerState> {
  const { held, pendingReleases = [], hasRivals: hasContention, version } = await recoverLocks();
  const state = new LockManagerState({ claims: held, version });
  for (const { claim: holder, pods } of pendingReleases) state.addPendingRelease(holder.run, [holder], pods);
  state.isPaused = hasContention;
  return state;
}

function shouldContinueAsNew(): boolean {
  const { historyLength, continueAsNewSuggested } = temporal.workflowInfo();
  return historyLength > MAX_EVENTS_PER_RUN || continueAsNewSuggested;
}

async function signalGrantees({ workflowsToSignal }: LockManagerState): Promise<void> {
  while (!shouldContinueAsNew()) {
    await temporal.condition(() => workflowsToSignal.size > 0 || shouldContinueAsNew());
    const workflowIds = [...workflowsToSignal].slice(0, MAX_CONCURRENT_SIGNALS);
    for (const workflowId of workflowIds) workflowsToSignal.delete(workflowId);
    // The controllers restart a workflow that Temporal has lost, and it then resends its requests.
    await Promise.allSettled(workflowIds.map((id) => temporal.getExternalWorkflowHandle(id).signal(POLL_SIGNAL)));
  }
}

async function processPendingReleases(state: LockManagerState): Promise<void> {
  let intervalMs = MIN_POLL_INTERVAL_MS;
  for (;;) {
    await temporal.condition(() => state.pendingReleases.size > 0 || shouldContinueAsNew());
    if (shouldContinueAsNew()) return;
    const { releaseCount } = state;
    const releases = [...state.pendingReleases.values()];
    const podCounts = await countTerminatedPods(releases).catch((): number[] => []);
    for (const [index, release] of releases.entries()) state.removeTerminatedPods(release, podCounts[index] ?? 0);
    state.grantLocks();
    const shouldPollNow = (): boolean => state.releaseCount > releaseCount || shouldContinueAsNew();
    const shouldReset =
      state.pendingReleases.size === 0 || shouldPollNow() || (await temporal.condition(shouldPollNow, intervalMs));
    intervalMs = shouldReset ? MIN_POLL_INTERVAL_MS : Math.min(Math.round(intervalMs * 1.1), MAX_POLL_INTERVAL_MS);
  }
}
