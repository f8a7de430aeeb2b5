import { expect, test } from 'vitest';
import { matchesSelector } from '../../src/api/metadata/label-selector.ts';

const labels = { 'a.io/tier': 'gold', empty: '' };

test.each([
  ['', true],
  ['a.io/tier', true],
  ['!a.io/tier', false],
  ['constructor', false],
  ['a.io/tier=gold, empty=', true],
  ['a.io/tier==gold,absent', false],
  ['absent!=x', true],
  ['a.io/tier in (silver, gold),!absent', true],
  ['a.io/tier notin (silver,gold)', false],
  [{}, true],
  [{ matchLabels: { empty: '' }, matchExpressions: [{ key: 'absent', operator: 'NotIn', values: ['x'] }] }, true],
  [{ matchExpressions: [{ key: 'empty', operator: 'DoesNotExist' }] }, false],
])('evaluates the selector %j to %s', (selector, expected) => {
  expect(matchesSelector(selector, labels)).toBe(expected);
});

test.each(['absent,a in (b', 'a b', { matchExpressions: [{ key: 'a', operator: 'Like' }] }])(
  'rejects %j',
  (selector) => {
    expect(() => matchesSelector(selector, labels)).toThrow(/is not a valid label selector/);
  },
);
