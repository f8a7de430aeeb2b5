import { expect, onTestFinished, test, vi } from 'vitest';
import { ClusterError } from '../../../src/api/cluster.ts';
import { UserError } from '../../../src/api/errors.ts';
import { retryStartup } from '../../../src/controller/startup/retry.ts';
import { silentLog } from '../../support/log.ts';

/** Fails the first two attempts with `error`, one minute apart, which exceeds the grace period of a denial. */
function startAfterFailures(error: Error) {
  onTestFinished(() => void vi.useRealTimers());
  vi.useFakeTimers({ toFake: ['Date'] });
  let attemptCount = 0;
  return retryStartup(async () => {
    vi.setSystemTime(Date.now() + 60_000);
    if (++attemptCount <= 2) throw error;
    return 'started';
  }, silentLog);
}

const buildDatabaseError = (code: string) =>
  new UserError(`cannot use the database: ${code}`, { cause: Object.assign(new Error(code), { code }) });

test.each([
  buildDatabaseError('ECONNREFUSED'),
  buildDatabaseError('EPIPE'),
  buildDatabaseError('57P03'),
  new ClusterError(503, 'ServiceUnavailable', 'etcdserver: leader changed'),
  new ClusterError(403, 'Forbidden', 'not yet ready to handle request'),
])('retries startup after "$message"', async (error) => {
  expect(await startAfterFailures(error)).toBe('started');
});

test.each([
  buildDatabaseError('28P01'),
  new ClusterError(401, 'Unauthorized', 'Unauthorized'),
  new ClusterError(0, 'Unreachable', 'self-signed certificate'),
  new ClusterError(500, 'InternalError', 'admission webhook "policy" denied the request'),
])('fails startup after "$message"', async (error) => {
  await expect(startAfterFailures(error)).rejects.toBe(error);
});
