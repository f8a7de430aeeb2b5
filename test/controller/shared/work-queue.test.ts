import { setImmediate as flushTasks } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { WorkQueue } from '../../../src/controller/shared/work-queue.ts';
import { silentLog } from '../../support/log.ts';
import { advanceSeconds, installFakeClock } from '../support.ts';

test('processes a key serially, and retries it until it succeeds', async () => {
  installFakeClock('2026-01-01T00:00:00Z');
  const startTimesMs: number[] = [];
  const originMs = Date.now();
  async function processKey() {
    startTimesMs.push(Date.now() - originMs);
    await new Promise((resolve) => setTimeout(resolve, 100));
    if (startTimesMs.length === 2) throw new Error('an outage');
  }
  const queue = new WorkQueue(processKey, 4, silentLog);
  queue.add('a', originMs + 5000);
  queue.add('a', originMs + 1000);
  queue.add('cancelled', originMs + 1000);
  queue.cancel('cancelled');
  await advanceSeconds(1.05);
  queue.add('a');
  queue.add('a');
  await advanceSeconds(100);
  expect(startTimesMs).toEqual([1000, 1100, 1450]);
});

test('uses the time and the timers of the injected clock', async () => {
  const clock = { now: vi.fn(() => 0), setTimer: vi.fn((_callback: () => void, _delayMs: number) => () => {}) };
  const processKey = vi.fn(async () => {});
  new WorkQueue(processKey, 1, silentLog, clock).addAfter('key', 5000);
  await flushTasks();
  expect(clock.setTimer).toHaveBeenCalledExactlyOnceWith(expect.any(Function), 5000);
  expect(processKey).not.toHaveBeenCalled();

  clock.now.mockReturnValue(5000);
  clock.setTimer.mock.calls[0][0]();
  await flushTasks();
  expect(processKey).toHaveBeenCalledExactlyOnceWith('key');
});
