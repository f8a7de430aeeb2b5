import { expect, it } from 'vitest';
import { findDenial } from '../../../src/controller/temporal-steps/policy.ts';

const UID = '0b5c7a52-6f0e-4c0b-9d51-3f6f3c1f8a11';
const ALLOW_ALL = { allowedTaskQueues: [['*', '*']], allowedEndpoints: [['*', '*']], ownTaskQueues: ['own'] };

function buildAttempt(fields: object, namespace?: string) {
  return {
    nodeId: 'n',
    nodeName: 'n',
    namespace,
    callee: { kind: 'workflow', name: 'w', taskQueue: 'billing', ...fields },
  };
}

it.each([
  [[], false],
  [[['team', 'billing']], true],
  [[['t*', 'bill?ng']], true],
  [
    [
      ['other', '*'],
      ['*', 'other'],
    ],
    false,
  ],
  [
    [
      ['tea', 'billing'],
      ['team', 'bill'],
      ['team', 'bill.ng'],
    ],
    false,
  ],
])('with the rules %j, allows the task queue billing: %s', (allowedTaskQueues, isAllowed) => {
  const denial = findDenial({ ...ALLOW_ALL, allowedTaskQueues }, 'team', buildAttempt({}));
  expect(denial).toEqual(isAllowed ? undefined : expect.stringContaining('--allow-task-queue team=billing'));
});

it.each([
  ...['own', 'own-locks', 'tiphys', 'tiphys-other-1a2b', '/_sys/own/1'].map((taskQueue) => ({ taskQueue })),
  ...['own-locks', 'tiphys-other-owner', `a/b/${UID}`, `a/b/${UID}/payload/1`, 'tiphys-step/a'].map((workflowId) => ({
    workflowId,
  })),
  { kind: 'nexus', endpoint: '__temporal_system', service: 's' },
])('denies %j in every Temporal namespace, regardless of the rules', (fields) => {
  for (const namespace of [undefined, 'other'])
    expect(findDenial(ALLOW_ALL, 'team', buildAttempt(fields, namespace))).toContain('is reserved');
});

it("denies Temporal's system namespace, and a name over 255 bytes", () => {
  expect(findDenial(ALLOW_ALL, 'team', buildAttempt({}, 'temporal-system'))).toContain('is reserved');
  expect(findDenial(ALLOW_ALL, 'team', buildAttempt({ workflowId: 'é'.repeat(128) }))).toContain('255 bytes');
});

it("allows Tiphys's own Nexus service only by a rule that names its endpoint exactly", () => {
  const attempt = buildAttempt({ kind: 'nexus', endpoint: 'pipelines', service: 'tiphys' });
  expect(findDenial(ALLOW_ALL, 'team', attempt)).toContain('--allow-nexus-endpoint team=pipelines');
  expect(findDenial({ ...ALLOW_ALL, allowedEndpoints: [['*', 'pipelines']] }, 'team', attempt)).toBeUndefined();
});
