import { expect, it } from 'vitest';
import { MAX_SENT_WAITERS_PER_QUEUE, WaitQueues } from '../../src/locks/wait-queues.ts';

it('returns the leading waiters of each queue in insertion order, and advances when one is deleted', () => {
  const queues = new WaitQueues<{ queueKey: string; id: number }>();
  const waiters = Array.from({ length: 1000 }, (_, id) => ({
    id,
    queueKey: id === 1 || id === 999 ? 'short' : 'long',
  }));
  for (const waiter of waiters) queues.add(waiter);
  expect(queues.getLeadingWaiters()).toEqual([...waiters.slice(0, MAX_SENT_WAITERS_PER_QUEUE + 1), waiters[999]]);
  queues.delete(waiters[0]);
  expect(queues.getLeadingWaiters()).toEqual([...waiters.slice(1, MAX_SENT_WAITERS_PER_QUEUE + 2), waiters[999]]);
  expect(queues.isEmpty).toBe(false);
  for (const waiter of waiters) queues.delete(waiter);
  expect(queues.isEmpty).toBe(true);
});
