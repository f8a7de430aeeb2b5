import { expect, test } from 'vitest';
import { ClusterError } from '../../../src/api/cluster.ts';
import { classifyLaunchFailure } from '../../../src/controller/shared/launch-failure.ts';

test.each([
  [0, 'connect ECONNREFUSED', 'waiting'],
  [429, 'Too many requests', 'waiting'],
  [503, 'etcdserver: leader changed', 'waiting'],
  [500, 'Internal error occurred: failed calling webhook "policy": connection refused', 'waiting'],
  [403, 'pods "p" is forbidden: exceeded quota: compute', 'waiting'],
  [409, 'Operation cannot be fulfilled on resourcequotas "compute"', 'waiting'],
  [400, 'admission webhook "policy" denied the request: no', 'rejected'],
  [500, 'admission webhook "policy" denied the request: no', 'rejected'],
  [403, 'pods "p" is forbidden: violates PodSecurity "restricted:latest"', 'rejected'],
  [403, 'pods "p" is forbidden: failed quota: compute: must specify cpu', 'rejected'],
  [422, 'Pod "p" is invalid: spec.containers[0].image: Required value', 'rejected'],
  [500, 'etcdserver: request is too large', 'rejected'],
])('classifies %i %s as %s', (code, message, kind) => {
  expect(classifyLaunchFailure(new ClusterError(code, '', message))).toEqual({ kind, message });
});

test("retries a rejection that matches the transient pattern, in Go's syntax", () => {
  const denial = new ClusterError(400, '', 'admission webhook "policy" denied the request: Try Later');
  expect(['(?i)try later', 'other', '('].map((pattern) => classifyLaunchFailure(denial, pattern).kind)).toEqual([
    'waiting',
    'rejected',
    'rejected',
  ]);
});
