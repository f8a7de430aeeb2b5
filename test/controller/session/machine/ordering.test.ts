// A transcript for each of the five ordering rules that keep a step from running twice or leaking its artifacts.
import { describe, expect, it } from 'vitest';
import { FINALIZER, WRITER_ANNOTATION } from '../../../../src/api/labels.ts';
import {
  buildAcquire,
  buildLaunch,
  buildNode,
  buildStartedPatch,
  buildUpdate,
  openIdleSession,
  openSession,
  SimulatedSession,
} from './simulator.ts';

const PENDING_UPDATE = buildUpdate([buildNode('a', 'Pending')]);
const GRANT_UPDATE = buildUpdate([buildNode('a', 'Pending')], { synchronization: { holder: 'a' } });

describe('rule 1: the artifact GC finalizer is persisted before the first pod is created', () => {
  const update = { ...PENDING_UPDATE, metadata: { finalizers: [FINALIZER.artifactGC] } };

  it('holds across a failed write', () => {
    const session = openSession();
    expect(session.startActivity({ update, commands: [buildLaunch('a')] })).toEqual([
      'patchStatus a=Pending finalizers',
    ]);
    expect(session.reject('patchStatus')).toEqual(['logWarning']);
    expect(session.advanceTime(50)).toEqual(['patchStatus a=Pending finalizers']);
    expect(session.resolve('patchStatus')).toEqual(['startStep a']);
  });

  it('holds if the first activity has a snapshot', () => {
    const session = new SimulatedSession();
    expect(session.restore(update, [buildLaunch('a')])).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(['patchStatus a=Pending finalizers']);
    expect(session.resolve('patchStatus')).toEqual(['startStep a']);
  });
});

describe("rule 2: a lock grant is persisted before its pod starts, and a holder's completion before its release", () => {
  it('holds from the request to the release', () => {
    const session = openSession();
    expect(session.startActivity({ update: PENDING_UPDATE, commands: [buildAcquire('a')] })).toEqual([
      'sendLockUpdate acquire:a',
    ]);
    expect(session.resolve('sendLockUpdate')).toEqual([]);
    expect(session.advanceTime(0)).toEqual(['completeActivity [locksGranted a]']);

    expect(session.startActivity({ update: GRANT_UPDATE, commands: [buildLaunch('a')] })).toEqual([
      'patchStatus a=Pending synchronization',
    ]);
    expect(session.resolve('patchStatus')).toEqual(['startStep a']);
    expect(session.resolve('startStep')).toEqual([]);
    expect(session.changePod('a', { phase: 'Succeeded' })).toEqual(['readReport a']);
    expect(session.resolve('readReport')).toEqual([]);
    expect(session.advanceTime(0)).toEqual(['completeActivity [answer a done, pod a Succeeded]']);

    const update = buildUpdate([buildNode('a', 'Succeeded')]);
    expect(session.startActivity({ update, commands: [{ kind: 'releaseLocks', node: 'a' }] })).toEqual([
      'patchStatus a=Succeeded',
    ]);
    expect(session.resolve('patchStatus')).toEqual(['releaseSteps a', 'sendLockUpdate release:a']);
  });

  it('holds if a large event delays the grant by one activity', () => {
    const session = openIdleSession('large');
    session.changePod('large', { phase: 'Succeeded', outputs: { result: 'x'.repeat(600_000) } });
    expect(session.resolve('readReport')).toEqual(['signalWorkflow']);
    expect(session.startActivity({ update: PENDING_UPDATE, commands: [buildAcquire('a')] })).toEqual([
      'sendLockUpdate acquire:a',
    ]);
    session.resolve('sendLockUpdate');
    expect(session.advanceTime(0)).toEqual(['completeActivity [pod large Succeeded]']);
    expect(session.startActivity()).toEqual([]);
    expect(session.advanceTime(0)).toEqual(['completeActivity [locksGranted a]']);
    expect(session.startActivity({ update: GRANT_UPDATE, commands: [buildLaunch('a')] })).toEqual([
      'patchStatus a=Pending synchronization',
    ]);
  });

  it('holds for a completed holder that only the lock manager has', () => {
    const session = openSession([buildNode('a', 'Running')]);
    session.cluster.lockQueue = ['a'];
    const update = buildUpdate([buildNode('a', 'Succeeded')]);
    expect(session.startActivity({ update, isLockResyncRequired: true })).toEqual(['sendLockUpdate']);
    expect(session.resolve('sendLockUpdate')).toEqual(['patchStatus a=Succeeded']);
    expect(session.resolve('patchStatus')).toEqual(['releaseSteps a', 'sendLockUpdate release:a']);
  });

  it('holds at the end of the workflow', () => {
    const session = openSession([buildNode('a', 'Running')]);
    const update = buildUpdate([buildNode('a', 'Succeeded')], { phase: 'Succeeded' });
    const commands = [{ kind: 'releaseLocks', node: 'a' }];
    expect(session.startActivity({ update, commands, finished: true })).toEqual(['waitForLogs']);
    expect(session.resolve('waitForLogs')).toEqual(['patchStatus a=Succeeded']);
    expect(session.resolve('patchStatus')).toEqual(['releaseSteps a', 'sendLockUpdate end']);
    expect(session.resolve('sendLockUpdate')).toEqual(['closeSession', 'completeActivity over']);
  });
});

describe('rule 3: ownership is confirmed within 6 s before any request, and a superseded session stops writing', () => {
  const activity = { update: PENDING_UPDATE, commands: [buildLaunch('a')] };
  const supersedeSession = ({ cluster }) =>
    cluster.patchWorkflow(buildStartedPatch([], { [WRITER_ANNOTATION]: 'successor' }));

  it('needs no read within 6 s of the last one', () => {
    const session = openSession();
    session.advanceTime(6000);
    expect(session.startActivity(activity)).toEqual(['startStep a']);
  });

  it('reads the object after 6 s, and counts the confirmation from when the read was sent', () => {
    const session = openSession();
    session.advanceTime(6001);
    const sentAtMs = session.cluster.nowMs;
    expect(session.startActivity(activity)).toEqual(['readObject']);
    expect(session.advanceTime(100)).toEqual([]);
    expect(session.resolve('readObject')).toEqual(['startStep a']);
    expect(session.findPendingEffect('startStep').confirmedAtMs).toBe(sentAtMs);
  });

  it('starts no step if that read shows another writer', () => {
    const session = openSession();
    supersedeSession(session);
    session.advanceTime(6001);
    expect(session.startActivity(activity)).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(['closeSession', 'completeActivity unknown']);
    expect(session.advanceTime(60_000)).toEqual([]);
  });

  it('does not repeat a write that conflicts with another writer', () => {
    const session = openSession();
    session.startActivity({ update: PENDING_UPDATE });
    expect(session.advanceTime(0)).toEqual(['patchStatus a=Pending']);
    supersedeSession(session);
    expect(session.resolve('patchStatus')).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual(['closeSession', 'completeActivity unknown']);
    expect(session.cluster.getNode('a')).toBeUndefined();
  });
});

describe('rule 4: the status is flushed before the workflow becomes idle', () => {
  it('completes the activity only after the write', () => {
    const session = openSession();
    expect(session.startActivity({ update: PENDING_UPDATE })).toEqual([]);
    expect(session.advanceTime(0)).toEqual(['patchStatus a=Pending']);
    expect(session.resolve('patchStatus')).toEqual(['completeActivity idle']);
  });

  it('returns an event that arrives during the write, and stays active', () => {
    const session = openSession();
    session.startActivity({ update: PENDING_UPDATE });
    session.advanceTime(0);
    expect(session.dispatch({ kind: 'memoryGranted', event: { kind: 'memory', isQueued: false } })).toEqual([]);
    expect(session.resolve('patchStatus')).toEqual(['completeActivity [memory]']);
  });

  it('ends the long poll and flushes at shutdown', () => {
    const session = openIdleSession('a');
    expect(session.startActivity({ update: buildUpdate([buildNode('a', 'Running')]) })).toEqual([]);
    session.dispatch({ kind: 'shutdown' });
    expect(session.advanceTime(0)).toEqual(['patchStatus a=Running']);
    expect(session.resolve('patchStatus')).toEqual(['completeActivity idle']);
  });
});

describe('rule 5: a pod is released only once its result is durable, and a persisted step is never started', () => {
  it('releases the pod after the write succeeds', () => {
    const session = openIdleSession('a');
    expect(session.changePod('a', { phase: 'Succeeded' })).toEqual(['readReport a']);
    expect(session.resolve('readReport')).toEqual(['signalWorkflow']);
    session.startActivity();
    expect(session.advanceTime(0)).toEqual(['completeActivity [pod a Succeeded]']);
    session.startActivity({ update: buildUpdate([buildNode('a', 'Succeeded')]) });
    expect(session.advanceTime(0)).toEqual(['patchStatus a=Succeeded']);
    expect(session.reject('patchStatus')).toEqual(['logWarning']);
    expect(session.advanceTime(50)).toEqual(['patchStatus a=Succeeded']);
    expect(session.resolve('patchStatus')).toEqual(['releaseSteps a', 'completeActivity idle']);
  });

  it('returns the persisted result of a completed node, and does not overwrite it', () => {
    const session = new SimulatedSession();
    session.cluster.patchWorkflow(buildStartedPatch([buildNode('a', 'Succeeded')]));
    expect(session.restore(PENDING_UPDATE, [buildLaunch('a')])).toEqual(['readObject']);
    expect(session.resolve('readObject')).toEqual([]);
    expect(session.advanceTime(0)).toEqual(['completeActivity [answer a done, recorded a Succeeded]']);
    expect(session.advanceTime(500)).toEqual(['patchStatus a=Succeeded']);
  });

  it.for([buildNode('a', 'Running'), buildNode('a', 'Pending', { taskResultSynced: true })])(
    'reports the deleted pod of a $phase node as lost',
    (node) => {
      const session = openSession([node]);
      expect(session.startActivity({ update: PENDING_UPDATE, commands: [buildLaunch('a')] })).toEqual(['attachStep a']);
      expect(session.resolve('attachStep')).toEqual([]);
      expect(session.advanceTime(0)).toEqual(['completeActivity [answer a done, pod a Error]']);
    },
  );

  it('persists that a Pending node has a pod, and removes that marker before the pod is replaced', () => {
    const session = openIdleSession('a');
    expect(session.cluster.getNode('a').taskResultSynced).toBe(true);
    const commands = [buildLaunch('a', { replaces: 'old-uid' })];
    expect(session.startActivity({ update: PENDING_UPDATE, commands })).toEqual(['patchStatus a=Pending']);
    expect(session.resolve('patchStatus')).toEqual(['startStep a']);
  });
});
