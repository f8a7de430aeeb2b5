import { expect, it } from 'vitest';
import { AdaptiveSlotSupplier, MAX_CONCURRENT_TASKS } from '../../../src/temporal/worker/slot-supplier.ts';

function reserveAllSlots(supplier, onReserved = () => {}) {
  const permits = [];
  for (let permit = supplier.tryReserveSlot(); permit; permit = supplier.tryReserveSlot()) {
    supplier.markSlotUsed({ permit });
    permits.push(permit);
    onReserved();
  }
  return permits;
}

it('supplies few slots for busy tasks, and many for tasks that wait in an activity', () => {
  const [busySupplier, waitingSupplier] = [new AdaptiveSlotSupplier(), new AdaptiveSlotSupplier()];
  expect(reserveAllSlots(busySupplier)).toHaveLength(32);
  expect(
    reserveAllSlots(waitingSupplier, () => waitingSupplier.trackActivity(() => new Promise(() => {}))),
  ).toHaveLength(MAX_CONCURRENT_TASKS);
});

it('resolves a reservation when a slot is released, and rejects it when aborted', async () => {
  const supplier = new AdaptiveSlotSupplier();
  const [permit] = reserveAllSlots(supplier);
  const shutdown = new AbortController();
  const abortedPoll = supplier.reserveSlot({}, shutdown.signal);
  const poll = supplier.reserveSlot({}, new AbortController().signal);
  shutdown.abort();
  await expect(abortedPoll).rejects.toThrow('aborted');
  supplier.releaseSlot({ permit });
  await expect(poll).resolves.toEqual({});
});
