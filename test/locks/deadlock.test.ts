import { array, assert, integer, nat, property, record, uniqueArray } from 'fast-check';
import { describe, expect, it } from 'vitest';
import { LockManagerState } from '../../src/locks/manager-state.ts';

const buildLimits = (sizes) => Object.entries(sizes).map(([lock, size]) => ({ lock, size, source: { kind: 'mutex' } }));

/** With `enclosingHolders`, the request comes from a step inside those nodes. */
function buildMessage(name, node, sizes, enclosingHolders?: string[]) {
  const locks = Object.keys(sizes).sort();
  const request = { node, locks, priority: 0, createdAtMs: 0, overtakes: Boolean(enclosingHolders), enclosingHolders };
  return { run: `team/${name}/uid`, claims: [request], limits: buildLimits(sizes), isFromRun: true };
}

const buildOuterRequest = (name, sizes) => buildMessage(name, 'outer', sizes);
const buildInnerRequest = (name, sizes) => buildMessage(name, 'inner', sizes, ['outer']);

/** Applies each message in a separate update, and returns the names of the workflows that had a request rejected. */
function findVictims(state, messages) {
  return messages.flatMap((message) => (state.applyMessages([message])[0].rejected ? message.run.split('/')[1] : []));
}

describe('LockManagerState', () => {
  it('rejects the request that closes a cycle, and names each lock and holder', () => {
    const state = new LockManagerState({});
    const messages = [
      buildMessage('a', '.', { x: 1 }),
      buildOuterRequest('b', { y: 1 }),
      buildOuterRequest('c', { z: 1 }),
      buildMessage('a', 'inner', { y: 1 }, ['.']),
      buildInnerRequest('c', { x: 1 }),
    ];
    expect(findVictims(state, messages)).toEqual([]);
    const message =
      'lock deadlock: this step waits for z, held by team/c/outer, which waits for x, held by team/a, ' +
      'which waits for y, held by team/b/outer, which waits for this step';
    expect(state.applyMessages([buildInnerRequest('b', { z: 1 })])).toEqual([
      { held: ['outer'], waiting: 0, rejected: [{ node: 'inner', message }] },
    ]);
  });

  it('finds a cycle of 10,000 workflows, and bounds the message', () => {
    const state = new LockManagerState({});
    const indexes = Array.from({ length: 10_000 }, (_, index) => index);
    state.applyMessages(indexes.map((index) => buildOuterRequest(index, { [index]: 1 })));
    const lockStates = state.applyMessages(
      indexes.map((index) => buildInnerRequest(index, { [(index + 1) % 10_000]: 1 })),
    );
    expect(lockStates.filter(({ rejected }) => rejected)).toEqual([lockStates.at(-1)]);
    expect(lockStates.at(-1).rejected[0].message).toContain('a chain of 9950 more locks and holders');
  });

  it('finds no deadlock while one holder of a semaphore can finish', () => {
    const state = new LockManagerState({});
    const messages = ['a', 'b', 'c'].map((name) => buildOuterRequest(name, { s: 3 }));
    expect(findVictims(state, [...messages, ...['a', 'b'].map((name) => buildInnerRequest(name, { s: 3 }))])).toEqual(
      [],
    );
    expect(findVictims(state, [buildInnerRequest('c', { s: 3 })])).toEqual(['c']);
  });

  it('finds no deadlock between holders that do not enclose the requests', () => {
    const holders = [buildOuterRequest('a', { x: 1 }), buildOuterRequest('b', { y: 1 })];
    const siblings = [buildMessage('a', 'sibling', { y: 1 }), buildMessage('b', 'sibling', { x: 1 })];
    expect(findVictims(new LockManagerState({}), [...holders, ...siblings])).toEqual([]);
  });

  it('retains a newer request that is only waiting behind a deadlock, even on a cycle', () => {
    const state = new LockManagerState({});
    state.applyMessages([
      buildOuterRequest('a', { x: 1, s: 2 }),
      buildOuterRequest('b', { y: 1 }),
      buildOuterRequest('c', { s: 2 }),
    ]);
    const lockStates = state.applyMessages([
      buildInnerRequest('a', { y: 1 }),
      buildInnerRequest('b', { x: 1 }),
      buildInnerRequest('c', { s: 2 }),
    ]);
    expect(lockStates.map(({ waiting }) => waiting)).toEqual([1, 0, 1]);
  });

  it('waits under a limit of 0, and signals the victim of a changed limit, across continue-as-new', () => {
    const previousState = new LockManagerState({});
    expect(findVictims(previousState, [buildOuterRequest('a', { s: 2 }), buildInnerRequest('a', { s: 0 })])).toEqual(
      [],
    );
    const state = new LockManagerState(JSON.parse(JSON.stringify(previousState.toCheckpoint())));
    state.applyMessages([{ run: '', limits: buildLimits({ s: 1 }) }]);
    expect([...state.workflowsToSignal]).toEqual(['team/a/uid']);
    expect(findVictims(state, [buildInnerRequest('a', { s: 1 })])).toEqual(['a']);
  });

  it('rejects a request exactly when the workflows could otherwise not all finish', () => {
    const sizes = [1, 1, 2, 3];
    /** Removes the requests that can finish, until none remains or none can. */
    function canAllFinish(requests) {
      const hasCapacity = (lock) =>
        requests.filter(({ held, locks }) => held && locks.includes(lock)).length < sizes[lock];
      const blockedRequests = requests.filter(({ run: workflowId, node, held, locks }) =>
        held
          ? requests.some((candidate) => candidate.run === workflowId && candidate.enclosingHolders?.includes(node))
          : !locks.every(hasCapacity),
      );
      return (
        blockedRequests.length === 0 || (blockedRequests.length < requests.length && canAllFinish(blockedRequests))
      );
    }
    const requestArbitrary = record({
      name: nat(3),
      parent: nat(),
      locks: uniqueArray(integer({ min: 0, max: 3 }), { minLength: 1, maxLength: 2 }),
    });
    const outcomes = new Set();
    assert(
      property(array(requestArbitrary, { minLength: 10, maxLength: 25 }), (requests) => {
        const state = new LockManagerState({});
        for (const [index, { name, parent, locks }] of requests.entries()) {
          const { claims: existingRequests } = state.toCheckpoint();
          const holders = existingRequests.filter((request) => request.held && request.run === `team/${name}/uid`);
          const holder = holders[parent % (holders.length + 1)];
          const enclosingHolders = holder && [holder.node, ...(holder.enclosingHolders ?? [])];
          const lockSizes = Object.fromEntries(locks.map((lock) => [lock, sizes[lock]]));
          const message = buildMessage(name, `node-${index}`, lockSizes, enclosingHolders);
          const isSafe = canAllFinish([...existingRequests, { ...message.claims[0], run: message.run }]);
          const rejectedNodes = state.applyMessages([message])[0].rejected?.map(({ node }) => node);
          expect(rejectedNodes).toEqual(isSafe ? undefined : [`node-${index}`]);
          outcomes.add(isSafe);
        }
      }),
      { numRuns: 500 },
    );
    expect(outcomes.size).toBe(2);
  });
});
