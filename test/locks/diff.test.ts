import { expect, it } from 'vitest';
import { diffLockState, isStatusInSync } from '../../src/locks/diff.ts';
import { PARALLELISM_HOLDER_ID } from '../../src/locks/protocol.ts';

const SENT_REQUESTS = { held: ['holder'], waiting: ['first', 'second'] };

it.each([
  ['nothing for equal states', { held: ['holder'], waiting: 2 }, {}],
  ['a grant', { held: ['holder', 'second'], waiting: 1 }, { granted: ['second'] }],
  ['a lost holder', { held: [], waiting: 2 }, { lost: ['holder'] }],
  ['every waiter if one is lost', { held: ['holder'], waiting: 1 }, { lost: ['first', 'second'] }],
  ['an unknown holder', { held: ['holder', 'stale'], waiting: 2 }, { unknown: ['stale'] }],
])('diffLockState lists %s', (_, lockState, expected) => {
  expect(diffLockState(SENT_REQUESTS, lockState)).toEqual({ granted: [], lost: [], unknown: [], ...expected });
});

it.each([
  [{ held: ['holder', PARALLELISM_HOLDER_ID], waiting: 3 }, true],
  [{ held: ['holder'], waiting: 0 }, false],
  [{ held: ['holder', 'stale'], waiting: 1 }, false],
  [{ held: [], waiting: 1 }, false],
  [undefined, false],
])('isStatusInSync of a waiting workflow with one holder and %j is %s', (lockState, expected) => {
  expect(isStatusInSync({ held: [{ node: 'holder' }], isWaiting: true }, lockState)).toBe(expected);
});
