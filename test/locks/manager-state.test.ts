import { expect, it } from 'vitest';
import { LockManagerState } from '../../src/locks/manager-state.ts';
import { MAX_LOCK_REQUESTS } from '../../src/locks/protocol.ts';

const limits = [{ lock: 'm', size: 1, source: { kind: 'mutex' } }];
const buildRequest = (node) => ({ node, locks: ['m'], priority: 0, createdAtMs: 0 });
const buildMessage = (workflowId) => ({ run: workflowId, claims: [buildRequest('n')], limits, isFromRun: true });

it('checkpoints pending releases and signals, and queues a retry behind its earlier pods', () => {
  const previousState = new LockManagerState({});
  previousState.applyMessages([
    buildMessage('team/a/1'),
    { run: 'team/a/1', end: { pods: [] } },
    buildMessage('team/a/1'),
  ]);
  expect(
    previousState.applyMessages([{ run: 'team/a/1', end: { pods: ['x', 'y'] } }, buildMessage('team/a/1')])[1],
  ).toEqual({
    held: [],
    waiting: 1,
  });
  const restoredState = new LockManagerState(JSON.parse(JSON.stringify(previousState.toCheckpoint())));
  const [release] = restoredState.pendingReleases.values();
  expect(release).toMatchObject({ namespace: 'team', pods: ['x', 'y'] });
  for (const expectedSignals of [[], ['team/a/1']]) {
    restoredState.removeTerminatedPods(release, 1);
    restoredState.grantLocks();
    expect([...new LockManagerState(restoredState.toCheckpoint()).workflowsToSignal]).toEqual(expectedSignals);
  }
});

it('rejects a new request at MAX_LOCK_REQUESTS, but accepts a resent one', () => {
  const state = new LockManagerState({});
  const requests = Array.from({ length: MAX_LOCK_REQUESTS - 1 }, (_, index) => buildRequest(String(index)));
  state.applyMessages([buildMessage('early'), { run: 'wide', claims: requests }]);
  expect(state.applyMessages([buildMessage('early'), buildMessage('late')])).toEqual([
    { held: ['n'], waiting: 0 },
    { held: [], waiting: 0, isFull: true },
  ]);
});
