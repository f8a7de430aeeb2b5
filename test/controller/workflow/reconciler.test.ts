import { describe, expect, it, onTestFinished } from 'vitest';
import { LABEL, REPLICA_ANNOTATION } from '../../../src/api/labels.ts';
import { WorkflowReconciler } from '../../../src/controller/workflow/reconciler.ts';
import { silentLog } from '../../support/log.ts';
import { ManualClock } from '../../support/manual-clock.ts';

const buildRef = (uid) => ({ namespace: 'team', name: uid, uid });
const buildNewWorkflow = (uid) => ({ metadata: buildRef(uid) });
const buildStartedWorkflow = (uid, replicaId = 'live', isCompleted = false) => ({
  metadata: {
    ...buildRef(uid),
    annotations: { [REPLICA_ANNOTATION]: replicaId },
    labels: { [LABEL.completed]: String(isCompleted) },
  },
});

/** `advance` returns the Temporal requests that were made in `durationMs`. `tokens` has one entry per local session. */
function createReconciler() {
  const clock = new ManualClock();
  const tokens = new Map();
  const requests = [];
  const recordRequest =
    (verb, result?) =>
    async ({ uid }) => {
      requests.push(`${verb} ${uid}`);
      return result;
    };
  const temporal = {
    openUids: [],
    listOpenWorkflows: () => temporal.openUids.map(buildRef),
    listReplicas: async () => new Set(['local', 'live']),
    start: recordRequest('start', true),
    signalWithStart: (workflowRef, isRestart = true) => recordRequest(isRestart ? 'signal' : 'load')(workflowRef),
    signalIfOpen: recordRequest('signalIfOpen'),
    terminateIfOnOtherQueue() {},
    terminateIfSignalDiscarded: async () => 'processed',
  };
  const sessions = {
    sessionCount: 0,
    handleWorkflowChange: (uid) => tokens.has(uid),
    handlePodChange: (uid) => tokens.has(uid),
    getToken: (uid) => tokens.get(uid),
    preAdmit: async () => ({ kind: 'start' }),
    waitForFirstCommands: (_uid, isStarted) => isStarted,
  };
  const reconciler = new WorkflowReconciler({ temporal, sessions, replicaId: 'local', clock, log: silentLog });
  onTestFinished(() => reconciler.stop());
  async function advanceClock(durationMs) {
    await clock.advance(durationMs);
    return requests.splice(0);
  }
  return { reconciler, temporal, sessions, tokens, advance: advanceClock };
}

describe('a new workflow', () => {
  it('is started once, after 10 ms per doubling of the session count', async () => {
    const { reconciler, sessions, advance: advanceClock } = createReconciler();
    sessions.sessionCount = 7;
    reconciler.onWorkflowChanged(buildNewWorkflow('a'));
    reconciler.onWorkflowChanged(buildNewWorkflow('a'));
    expect(await advanceClock(29)).toEqual([]);
    expect(await advanceClock(1)).toEqual(['start a']);
    expect(await advanceClock(60_000)).toEqual([]);
  });

  it('is not started if another replica writes its status first', async () => {
    const { reconciler, sessions, advance: advanceClock } = createReconciler();
    sessions.sessionCount = 1;
    reconciler.onWorkflowChanged(buildNewWorkflow('a'));
    reconciler.onWorkflowChanged(buildStartedWorkflow('a'));
    expect(await advanceClock(1000)).toEqual([]);
  });

  it('is loaded from its object if it cannot be pre-admitted', async () => {
    const { reconciler, sessions, advance: advanceClock } = createReconciler();
    sessions.preAdmit = async () => undefined;
    reconciler.onWorkflowChanged(buildNewWorkflow('a'));
    expect(await advanceClock(0)).toEqual(['load a']);
  });

  it('is started as a restart after a failed start request', async () => {
    const { reconciler, temporal, advance: advanceClock } = createReconciler();
    temporal.start = () => Promise.reject(new Error('timeout'));
    reconciler.onWorkflowChanged(buildNewWorkflow('a'));
    expect(await advanceClock(1000)).toEqual(['signal a']);
  });
});

describe('a started workflow', () => {
  async function observeStartedWorkflow() {
    const fixture = createReconciler();
    fixture.reconciler.onWorkflowChanged(buildStartedWorkflow('a'));
    expect(await fixture.advance(0)).toEqual(['signal a']);
    return fixture;
  }

  it('is signalled 5 s after a pod event, only if it has no local session', async () => {
    const { reconciler, tokens, advance: advanceClock } = await observeStartedWorkflow();
    expect(reconciler.handlePodChange(buildRef('a'), {}, false)).toBe(true);
    expect(await advanceClock(4999)).toEqual([]);
    expect(await advanceClock(1)).toEqual(['signal a']);
    tokens.set('a', 'token');
    reconciler.handlePodChange(buildRef('a'), {}, false);
    expect(reconciler.handlePodChange(buildRef('unknown'), {}, false)).toBe(false);
    expect(await advanceClock(60_000)).toEqual([]);
  });

  it('gets no fallback signal once another replica has completed it', async () => {
    const { reconciler, advance: advanceClock } = await observeStartedWorkflow();
    reconciler.onWorkflowChanged(buildStartedWorkflow('a'));
    reconciler.onWorkflowChanged(buildStartedWorkflow('a', 'live', true));
    expect(await advanceClock(60_000)).toEqual([]);
  });

  it('is signalled, but never started, once its object is deleted', async () => {
    const { reconciler, advance: advanceClock } = await observeStartedWorkflow();
    reconciler.onWorkflowRemoved(buildRef('a'));
    expect(await advanceClock(60_000)).toEqual(['signalIfOpen a']);
  });

  it('is checked every 5 s while its signal is pending, and restarted if the signal was discarded', async () => {
    const { temporal, advance: advanceClock } = await observeStartedWorkflow();
    const outcomes = ['pending', 'discarded', 'processed'];
    temporal.terminateIfSignalDiscarded = async () => outcomes.shift();
    expect(await advanceClock(9999)).toEqual([]);
    expect(await advanceClock(1)).toEqual(['signal a']);
    expect([await advanceClock(60_000), outcomes]).toEqual([[], []]);
  });

  it('is not checked if its signal caused an activity on this replica', async () => {
    const { temporal, tokens, advance: advanceClock } = await observeStartedWorkflow();
    temporal.terminateIfSignalDiscarded = async () => 'discarded';
    tokens.set('a', 'token');
    expect(await advanceClock(60_000)).toEqual([]);
  });
});

describe('a resync', () => {
  it('signals lost workflows and those without an object, only on the second mismatch', async () => {
    const { reconciler, temporal, advance: advanceClock } = createReconciler();
    for (const uid of ['open', 'lagging', 'lost']) reconciler.onWorkflowChanged(buildStartedWorkflow(uid));
    await advanceClock(0);
    temporal.openUids = ['open', 'deleted'];
    reconciler.startResync();
    expect(await advanceClock(1000)).toEqual([]);
    temporal.openUids.push('lagging');
    expect(await advanceClock(5000)).toEqual(['signalIfOpen deleted', 'signal lost']);
  });

  it('signals only the workflows that have a session in no live replica', async () => {
    const { reconciler, temporal, tokens, advance: advanceClock } = createReconciler();
    const replicaIds = { served: 'local', dropped: 'local', remote: 'live', orphaned: 'killed', adopted: 'killed' };
    for (const uid of ['served', 'adopted']) tokens.set(uid, 'token');
    temporal.openUids = Object.keys(replicaIds);
    for (const uid of temporal.openUids) reconciler.onWorkflowChanged(buildStartedWorkflow(uid, replicaIds[uid]));
    await advanceClock(1000);
    reconciler.startResync();
    expect(new Set(await advanceClock(60_000))).toEqual(new Set(['signal dropped', 'signal orphaned']));
  });
});
