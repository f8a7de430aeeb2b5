import { expect, it } from 'vitest';
import { buildAcquire, buildNode, buildUpdate, openIdleSession, openSession } from './simulator.ts';

const buildReply = (fields) => ({ reply: { held: [], waiting: 0, limitErrors: new Map(), ...fields } });

it('does not long-poll while it waits for a lock, and polls the lock manager once per task or second', () => {
  const session = openIdleSession('running');
  expect(session.startActivity({ commands: [buildAcquire('a')] })).toEqual(['sendLockUpdate acquire:a']);
  session.resolve('sendLockUpdate', buildReply({ waiting: 1 }));
  expect(session.advanceTime(0)).toEqual(['completeActivity idle']);
  expect(session.startActivity()).toEqual([]);
  expect(session.advanceTime(1001)).toEqual(['completeActivity idle']);
  expect(session.startActivity()).toEqual(['sendLockUpdate']);
  session.resolve('sendLockUpdate', buildReply({ waiting: 1 }));
  session.advanceTime(0);
  expect(session.startActivity({ taskId: 9 })).toEqual(['sendLockUpdate']);
  session.resolve('sendLockUpdate', buildReply({ held: ['a'] }));
  expect(session.advanceTime(0)).toEqual(['completeActivity [locksGranted a]']);
});

it("gets the workflow's parallelism slot before it requests the workflow's locks", () => {
  const session = openSession();
  expect(session.startActivity({ commands: [buildAcquire('.')], hasParallelismLimit: true })).toEqual([
    'sendLockUpdate acquire:#turn',
  ]);
  expect(session.resolve('sendLockUpdate', buildReply({ held: ['#turn'] }))).toEqual(['sendLockUpdate acquire:.']);
  expect(session.resolve('sendLockUpdate', buildReply({ held: ['#turn', '.'] }))).toEqual([]);
  expect(session.advanceTime(0)).toEqual(['completeActivity [locksGranted .]']);
});

it('resends the holders and waiters that the lock manager has lost', () => {
  const session = openSession();
  const commands = [buildAcquire('a', { held: true }), buildAcquire('b')];
  expect(session.startActivity({ commands })).toEqual(['sendLockUpdate acquire:b']);
  expect(session.resolve('sendLockUpdate', buildReply({}))).toEqual(['sendLockUpdate acquire:a acquire:b']);
});

it('does not release a lock of an incomplete node that the engine has yet to restore', () => {
  const session = openSession([buildNode('a', 'Running')]);
  session.startActivity({ isLockResyncRequired: true });
  expect(session.resolve('sendLockUpdate', buildReply({ held: ['a', 'removed'] }))).toEqual([
    'sendLockUpdate release:removed',
  ]);
});

it.for([
  ['its limit is invalid', { limitErrors: new Map([['a', 'no such key']]) }],
  ['the lock manager is full', { isFull: true }],
  ['it would deadlock', { rejected: [{ node: 'a', message: 'deadlock' }] }],
])('rejects and releases a request if %s', ([, reply]) => {
  const session = openSession();
  session.startActivity({ commands: [buildAcquire('a')] });
  expect(session.resolve('sendLockUpdate', buildReply(reply))).toEqual(['sendLockUpdate release:a']);
  session.resolve('sendLockUpdate');
  expect(session.advanceTime(0)).toEqual(['completeActivity [locksRefused a]']);
});

it("makes a release wait for the stopped pods of the holder's descendants", () => {
  const session = openSession();
  const update = buildUpdate(['a', 'a.child', 'ab'].map((id) => buildNode(id, 'Failed')));
  const stopCommands = ['a.child', 'ab'].map((node) => ({ kind: 'stopPod', node, podName: node }));
  session.startActivity({
    update,
    commands: [buildAcquire('a', { held: true }), ...stopCommands, { kind: 'releaseLocks', node: 'a' }],
  });
  expect(session.resolve('patchStatus')).toContain('sendLockUpdate release:a:a.child');
});

it('leaves the release to the reconciler if the workflow is deleted during an activity', () => {
  const session = openSession();
  session.startActivity({ update: buildUpdate([]), commands: [buildAcquire('a', { held: true })] });
  session.cluster.patchWorkflow({});
  session.resolve('patchStatus');
  expect(session.resolve('readObject', { workflow: undefined })).toEqual([
    'closeSession',
    'scheduleLockRelease',
    'completeActivity over',
  ]);
});
