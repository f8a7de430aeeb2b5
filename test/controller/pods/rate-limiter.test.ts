import { expect, it } from 'vitest';
import { PodRateLimiter } from '../../../src/controller/pods/rate-limiter.ts';
import { advanceSeconds, installFakeClock } from '../support.ts';

const createLimiter = (resourceRateLimit, replicaCount = 1) =>
  new PodRateLimiter(
    () => ({ resourceRateLimit }),
    async () => replicaCount,
  );
const acquireTokens = (limiter, workflowUid, count) =>
  Promise.all(Array.from({ length: count }, () => limiter.acquireToken(workflowUid)));

it('allows a burst, then delays the pods of a workflow according to the rate', async () => {
  installFakeClock('2030-01-01');
  const limiter = createLimiter({ limit: 0.5, burst: 2 });
  expect(await acquireTokens(limiter, 'wide', 5)).toEqual([undefined, undefined, 2000, 4000, 6000]);
  await advanceSeconds(2);
  expect(await acquireTokens(limiter, 'wide', 2)).toEqual([undefined, 6000]);
});

it("does not delay a workflow for another workflow's backlog", async () => {
  installFakeClock('2030-01-01');
  const limiter = createLimiter({ limit: 0.5, burst: 1 });
  await acquireTokens(limiter, 'wide', 1000);
  expect(await limiter.acquireToken('small')).toBe(2000);
});

it('divides the rate and the burst by the replica count', async () => {
  installFakeClock('2030-01-01');
  expect(await acquireTokens(createLimiter({ limit: 1, burst: 4 }, 2), 'wide', 4)).toEqual([
    undefined,
    undefined,
    2000,
    4000,
  ]);
});

it('does not count replicas when there is no limit', async () => {
  expect(await new PodRateLimiter(() => ({}), expect.unreachable).acquireToken('run')).toBeUndefined();
});
