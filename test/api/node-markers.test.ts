import { expect, it } from 'vitest';
import { hasPodCreatedMarker, hasUserDefinedSuffix, isSuperseded } from '../../src/api/status/node-markers.ts';

it.each([
  ['a', 'Pod', 'Pending', undefined, []],
  ['a', 'Pod', 'Pending', true, ['podCreated']],
  ['a', 'HTTP', 'Pending', true, ['podCreated']],
  ['a', 'Pod', 'Failed', true, []],
  ['a (superseded)', 'Pod', 'Failed', undefined, ['superseded']],
  ['a (superseded)', 'Pod', 'Failed', true, ['userSuffix']],
  ['a (superseded)', 'Pod', 'Running', false, ['userSuffix']],
  ['a (superseded)', 'Pod', 'Pending', undefined, ['userSuffix']],
  ['a (superseded)', 'Pod', 'Pending', true, ['userSuffix', 'podCreated']],
  ['a (superseded)', 'HTTP', 'Pending', true, ['userSuffix']],
])('decodes "%s", a %s node in phase %s with taskResultSynced %s', (displayName, type, phase, marker, expected) => {
  const node = { displayName, type, phase, taskResultSynced: marker };
  const predicates = { superseded: isSuperseded, userSuffix: hasUserDefinedSuffix, podCreated: hasPodCreatedMarker };
  expect(Object.keys(predicates).filter((name) => predicates[name](node))).toEqual(expected);
});
