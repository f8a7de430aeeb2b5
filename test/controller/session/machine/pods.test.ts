import { describe, expect, it } from 'vitest';
import { DRAIN_MESSAGE } from '../../../../src/api/status/node-messages.ts';
import { isWatching } from '../../../../src/controller/session/machine/machine.ts';
import { buildLaunch, buildNode, buildUpdate, openIdleSession, openSession, SimulatedSession } from './simulator.ts';

const BLOCKED_RESULT = { result: { kind: 'later', message: 'exceeded quota', isWatched: true } };
const buildNames = (count) => Array.from({ length: count }, (_, index) => `pod-${index}`);

describe('pod tracking', () => {
  it('delays a report that starts nothing by 400 ms, and ignores a repetition of it', () => {
    const session = openIdleSession('a');
    session.startActivity();
    session.changePod('a', { phase: 'Running' });
    session.resolve('readReport');
    expect(session.advanceTime(399)).toEqual([]);
    expect(session.advanceTime(1)).toEqual(['completeActivity [pod a Running]']);
    session.startActivity();
    session.changePod('a', { phase: 'Running' });
    session.resolve('readReport');
    expect(session.advanceTime(3000)).toEqual(['completeActivity idle']);
  });

  it('batches completions while other steps run, but does not delay the last one', () => {
    const session = openIdleSession('a', 'b');
    session.startActivity();
    session.changePod('a', { phase: 'Succeeded' });
    session.resolve('readReport', { batchDelayMs: 100 });
    expect(session.advanceTime(50)).toEqual([]);
    session.changePod('b', { phase: 'Succeeded' });
    session.resolve('readReport', { batchDelayMs: 100 });
    expect(session.advanceTime(0)).toEqual(['completeActivity [pod a Succeeded, pod b Succeeded]']);
  });

  it('discards the report of an outdated pod version, and ignores another pod of the same name', () => {
    const session = openIdleSession('a');
    expect(session.changePod('a', { phase: 'Failed' }, { uid: 'other' })).toEqual([]);
    expect(session.changePod('a', { phase: 'Running' })).toEqual(['readReport a']);
    expect(session.changePod('a', { phase: 'Succeeded' })).toEqual(['readReport a']);
    expect(session.resolve('readReport')).toEqual([]);
    expect(session.resolve('readReport')).toEqual(['signalWorkflow']);
  });

  it('reads a pod that the watch reported before the response to its creation', () => {
    const session = openSession();
    session.startActivity({ commands: [buildLaunch('a')] });
    expect(session.resolve('startStep', { cachedPod: { metadata: { name: 'a', uid: 'a' } } })).toEqual([
      'readReport a',
    ]);
  });

  it('reports a pod that is deleted while it runs as lost', () => {
    const session = openIdleSession('a');
    session.startActivity();
    session.changePod('a', { phase: 'Running' }, { isDeleted: true });
    session.resolve('readReport');
    session.advanceTime(0);
    expect(session.lastResult.events[0].report).toEqual({ phase: 'Error', message: 'pod deleted', lost: true });
  });

  it('retries a failed read after 1 s', () => {
    const session = openIdleSession('a');
    session.changePod('a', { phase: 'Succeeded' });
    expect(session.reject('readReport')).toEqual(['logWarning a']);
    expect(session.advanceTime(1000)).toEqual(['readReport a']);
  });

  it('stops a pod once the watch has reported it, whether it was created or attached', () => {
    const session = openIdleSession('a');
    session.cluster.setPod('b', { phase: 'Running' });
    const stopCommands = ['a', 'b'].map((node) => ({ kind: 'stopPod', node, podName: node }));
    const commands = [{ kind: 'attachPod', node: 'b', podName: 'b' }, ...stopCommands];
    expect(session.startActivity({ commands })).toEqual(['attachStep b']);
    expect(session.resolve('attachStep')).toEqual(['readReport b']);
    expect(session.changePod('a', { phase: 'Pending' })).toEqual(['stopStep a', 'readReport a']);
    expect(session.changePod('b', { phase: 'Running' })).toEqual(['stopStep b', 'readReport b']);
    expect(session.changePod('a', { phase: 'Running' })).toEqual(['readReport a']);
  });

  it('releases with the next write a pod that the watch reports after its result was persisted', () => {
    const session = openIdleSession();
    for (const [id, expectedRelease] of [
      ['a', 'releaseSteps a'],
      ['b', 'releaseSteps a b'],
    ]) {
      session.startActivity({ update: buildUpdate([buildNode(id, 'Failed')]) });
      session.advanceTime(0);
      expect(session.resolve('patchStatus')).toEqual([expectedRelease, 'completeActivity idle']);
      expect(session.changePod('a', { phase: 'Pending' })).toEqual([]);
    }
  });

  it('fetches large outputs only as fast as the engine takes them', () => {
    const names = buildNames(100);
    const session = openIdleSession(...names);
    const report = { phase: 'Succeeded', outputs: { result: 'x'.repeat(2 ** 20) } };
    let readCount = 0;
    function resolveReads() {
      for (; session.pendingEffects.length > 0; readCount++) session.resolve('readReport');
    }
    for (const name of names) session.changePod(name, report);
    resolveReads();
    expect(readCount).toBeLessThan(20);

    for (let eventCount = 0; eventCount < names.length; eventCount += session.lastResult.events.length) {
      session.startActivity();
      session.advanceTime(0);
      resolveReads();
    }
    expect(readCount).toBe(names.length);
  });
});

describe('requests', () => {
  it.for([
    ['a new workflow', {}, {}, false],
    ['a predecessor', { hasPredecessor: true }, {}, true],
    ['a retried first task', {}, { taskId: 6 }, true],
  ])('passes a takeover time to the executor only if needed: %s', ([, options, activity, isTakeover]) => {
    const session = new SimulatedSession(undefined, options);
    session.open();
    session.startActivity({ commands: [buildLaunch('a')], ...activity });
    expect(session.findPendingEffect('startStep').takeoverAtMs).toBe(isTakeover ? session.cluster.nowMs : undefined);
  });

  it('returns results in request order without polling, and defers those beyond 6 MB', () => {
    const session = openIdleSession('running');
    const commands = ['a', 'b'].map((node) => ({ kind: 'request', node, request: { kind: 'readConfigMaps' } }));
    const result = { kind: 'values', values: ['x'.repeat(4_000_000)] };
    expect(session.startActivity({ commands })).toEqual(['executeRequest a', 'executeRequest b']);
    expect(session.resolveEffect(session.pendingEffects[1], { result })).toEqual([]);
    expect(session.resolve('executeRequest', { result })).toEqual([
      'completeActivity [answer a later, answer b values]',
    ]);
  });
});

describe('blocked steps', () => {
  function openBlockedSession(commands) {
    const session = openSession();
    session.startActivity({ commands });
    for (const _ of commands) session.resolve('startStep', BLOCKED_RESULT);
    session.startActivity();
    session.advanceTime(0);
    return session;
  }

  it('checks a blocked step every 10 s while the workflow stays idle', () => {
    const session = openBlockedSession([buildLaunch('a')]);
    expect([session.state.phase, isWatching(session.state)]).toEqual(['idle', true]);
    expect(session.advanceTime(10_000)).toEqual(['checkStep a']);
    expect(session.resolve('checkStep', { isBlocked: true })).toEqual([]);
    expect(session.advanceTime(10_000)).toEqual(['checkStep a']);
    expect(session.resolve('checkStep')).toEqual(['signalWorkflow']);
    session.startActivity();
    expect(session.advanceTime(0)).toEqual(['completeActivity [askAgain a]']);
  });

  it('stops checking a step whose node has completed', () => {
    const session = openBlockedSession([buildLaunch('a')]);
    session.startActivity({ update: buildUpdate([buildNode('a', 'Failed')]) });
    session.advanceTime(0);
    session.resolve('patchStatus');
    expect([session.advanceTime(10_000), isWatching(session.state)]).toEqual([[], false]);
  });

  it('stores only the first large requests, and has all of them resent once the quota allows', () => {
    const names = buildNames(20);
    const template = { script: { source: 'x'.repeat(2 ** 20) } };
    const session = openBlockedSession(names.map((name) => buildLaunch(name, { template })));
    function runChecks(isBlocked) {
      const lines = session.advanceTime(10_000);
      while (session.pendingEffects.length > 0) lines.push(...session.resolve('checkStep', { isBlocked }));
      return lines;
    }
    expect(runChecks(true)).toEqual(names.slice(0, 4).map((name) => `checkStep ${name}`));
    runChecks(false);
    session.startActivity();
    session.advanceTime(0);
    expect(session.lastResult.events).toEqual(names.map((node) => ({ kind: 'askAgain', node })));
    expect(session.state.timers.has('blockedSteps')).toBe(false);
  });

  it("has the previous session's blocked requests resent after a takeover", () => {
    const session = new SimulatedSession();
    const messages = { a: DRAIN_MESSAGE, b: 'pods "b" is forbidden: exceeded quota', c: 'ImagePullBackOff' };
    session.restore(
      buildUpdate(Object.entries(messages).map(([id, message]) => buildNode(id, 'Pending', { message }))),
    );
    session.resolve('readObject');
    expect(session.advanceTime(0)).toEqual(['completeActivity [askAgain a, askAgain b]']);
  });
});
