import { describe, expect, it } from 'vitest';
import { ClusterError } from '../../../../src/api/cluster.ts';
import { FINALIZER, HISTORY_POSITION_ANNOTATION, LABEL } from '../../../../src/api/labels.ts';
import {
  buildAcquire,
  buildLaunch,
  buildNode,
  buildStartedPatch,
  buildUpdate,
  CONNECTION_ERROR,
  openIdleSession,
  openSession,
  SimulatedSession,
} from './simulator.ts';

const GATE = buildNode('gate', 'Running', { type: 'Suspend' });

/** Returns a session whose activity waits for the write of `update`. */
function startWrite(update = buildUpdate([GATE])) {
  const session = openSession();
  session.startActivity({ update });
  session.advanceTime(0);
  return session;
}

describe('status writes', () => {
  it('batches the updates of 500 ms, and stores the position of the last one', () => {
    const session = openSession();
    for (const id of ['a', 'b']) {
      session.startActivity({ update: buildUpdate([buildNode(id, 'Skipped')]), wakeAtMs: 0 });
      expect(session.advanceTime(200)).toEqual(['completeActivity []']);
    }
    expect(session.advanceTime(100)).toEqual(['patchStatus a=Skipped b=Skipped']);
    session.resolve('patchStatus');
    expect(session.cluster.workflow.metadata.annotations[HISTORY_POSITION_ANNOTATION]).toBe('epoch.1');
  });

  it('waits 15 times as long as the last write took', () => {
    const session = startWrite();
    session.advanceTime(100);
    session.resolve('patchStatus');
    session.startActivity({ update: buildUpdate([buildNode('a', 'Skipped')]), wakeAtMs: 0 });
    expect(session.advanceTime(1499)).toEqual(['completeActivity []']);
    expect(session.advanceTime(1)).toEqual(['patchStatus a=Skipped']);
  });

  it('does not read the object for the watch event of its write, even if that precedes the response', () => {
    const session = startWrite();
    expect(session.notifyObjectChanged('2')).toEqual([]);
    expect(session.resolve('patchStatus')).toEqual(['completeActivity idle']);
  });

  it("preserves a client's edit that conflicts with a write, and reports it to the engine", () => {
    const session = openSession([GATE]);
    session.startActivity({ update: buildUpdate([GATE]) });
    expect(session.advanceTime(0)).toEqual(['patchStatus gate=Running']);
    session.cluster.patchWorkflow({ spec: { suspend: true }, status: { nodes: { gate: { phase: 'Succeeded' } } } });
    expect(session.resolve('patchStatus')).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(['patchStatus gate=Succeeded']);
    expect(session.resolve('patchStatus')).toEqual([
      'releaseSteps gate',
      'completeActivity [controls, recorded gate Succeeded]',
    ]);
  });

  it('continues after a write whose response was lost', () => {
    const session = startWrite();
    session.cluster.executeEffect(session.findPendingEffect('patchStatus'));
    session.reject('patchStatus');
    expect(session.advanceTime(50)).toEqual(['patchStatus gate=Running']);
    expect(session.resolve('patchStatus')).toEqual([]);
    expect(session.advanceTime(100)).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(['patchStatus gate=Running']);
    expect(session.resolve('patchStatus')).toEqual(['completeActivity idle']);
  });

  it('applies metadata entry by entry after a 422, and then writes the status without it', () => {
    const session = startWrite(buildUpdate([GATE], {}, { finalizers: [FINALIZER.artifactGC] }));
    expect(session.reject('patchStatus', new ClusterError(422, 'Invalid', 'label denied'))).toEqual(['logWarning']);
    expect(session.advanceTime(50)).toEqual(['patchMetadataEntries']);
    expect(session.resolve('patchMetadataEntries')).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(['patchStatus gate=Running']);
  });

  it('sets the workflow to Error after nine rejections, and does not count an outage', () => {
    const session = startWrite();
    const rejection = new ClusterError(403, 'Forbidden', 'denied');
    for (const error of [...Array(20).fill(CONNECTION_ERROR), ...Array(8).fill(rejection)]) {
      expect(session.reject('patchStatus', error)).toEqual(['logWarning']);
      expect(session.advanceTime(5000)).toEqual(['patchStatus gate=Running']);
    }
    expect(session.reject('patchStatus', rejection)).toEqual(['logWarning', 'readObject']);
    expect(session.resolve('readObject')).toEqual(['failWorkflow']);
    expect(session.resolve('failWorkflow')).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(['closeSession', 'completeActivity over']);
  });

  it('reports a write that was in flight when the session was evicted', () => {
    const session = startWrite(buildUpdate([buildNode('a', 'Succeeded')]));
    expect(session.dispatch({ kind: 'evicted' })).toEqual(['closeSession', 'completeActivity unknown']);
    expect(session.resolve('patchStatus')).toEqual(['releaseSteps a']);
  });
});

describe('the session lifecycle', () => {
  it.for([
    ['completed', { metadata: { labels: { [LABEL.completed]: 'true' } } }, 'over'],
    ['retried', { metadata: { labels: { [LABEL.completed]: null } } }, 'reopened'],
  ])('closes and signals an idle workflow that a client has %s', ([, patch, closeReason]) => {
    const session = openIdleSession('a');
    session.cluster.patchWorkflow(patch);
    expect(session.notifyObjectChanged()).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(['closeSession', 'signalWorkflow']);
    expect(session.state.closeReason).toBe(closeReason);
  });

  it.for([
    ['epoch.6', ['closeSession', 'completeActivity reopened']],
    ['other.0', ['closeSession', 'completeActivity reopened']],
    ['epoch.5', ['startStep a']],
  ])('compares a snapshot at epoch.5 with an object at %s', ([position, expectedEffects]) => {
    const session = new SimulatedSession(undefined, { position: { epoch: 'epoch', batchCount: 5 } });
    session.cluster.patchWorkflow(buildStartedPatch([], { [HISTORY_POSITION_ANNOTATION]: position }));
    expect(session.restore(buildUpdate([buildNode('a', 'Pending')]), [buildLaunch('a')])).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(expectedEffects);
  });

  it("restarts if the previous session's last write arrives after the load", () => {
    const session = new SimulatedSession();
    session.cluster.patchWorkflow(buildStartedPatch([GATE], { [HISTORY_POSITION_ANNOTATION]: 'previous.1' }));
    expect(session.open(10_000)).toEqual(['readObject']);
    session.cluster.patchWorkflow({ metadata: { annotations: { [HISTORY_POSITION_ANNOTATION]: 'previous.2' } } });
    expect(session.resolve('readObject')).toEqual(['closeSession']);
    expect(session.state.closeReason).toBe('reopened');
  });

  it('closes and signals if no activity follows a result within the workflow task timeout', () => {
    const session = openSession();
    session.startActivity({ wakeAtMs: 0 });
    expect(session.advanceTime(9999)).toEqual(['completeActivity []']);
    expect(session.advanceTime(1)).toEqual(['closeSession', 'signalWorkflow']);
  });

  it('signals an idle workflow whose timer is 5 s overdue', () => {
    const session = openSession();
    session.startActivity({ wakeAtMs: session.cluster.nowMs + 60_000 });
    expect(session.advanceTime(64_999)).toEqual(['completeActivity idle']);
    expect(session.advanceTime(1)).toEqual(['signalWorkflow']);
  });

  it('waits for a short engine timer itself, even if the system timer fires early', () => {
    const session = openSession();
    session.startActivity({ wakeAtMs: session.cluster.nowMs + 1500 });
    expect(session.advanceTime(1499)).toEqual([]);
    expect(session.dispatch({ kind: 'timerFired', timer: 'poll' })).toEqual([]);
    expect(session.advanceTime(1)).toEqual(['completeActivity []']);
  });

  it('issues a new token for each result, also at the same position', () => {
    const session = openIdleSession();
    const { token } = session.lastResult;
    session.startActivity();
    expect(session.advanceTime(0)).toEqual(['completeActivity idle']);
    expect([token, session.lastResult.token]).toEqual(['epoch.0.session1', 'epoch.0.session2']);
  });

  it('waits for a pod creation in flight before it completes the activity of a closed session', () => {
    const session = openSession();
    session.startActivity({ commands: [buildLaunch('a')] });
    expect(session.dispatch({ kind: 'evicted' })).toEqual(['closeSession']);
    expect(session.resolve('startStep')).toEqual(['completeActivity unknown']);
  });

  it('fails the activity, and starts no step, if the lock manager is unreachable', () => {
    const session = openSession();
    expect(session.startActivity({ commands: [buildAcquire('a'), buildLaunch('b')] })).toEqual([
      'sendLockUpdate acquire:a',
    ]);
    expect(session.reject('sendLockUpdate')).toEqual(['closeSession', 'failActivity']);
  });
});
