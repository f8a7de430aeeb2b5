import { afterEach, expect, it, vi } from 'vitest';
import { MEBIBYTE } from '../../../src/api/limits/budget.ts';
import { MemoryPool } from '../../../src/controller/session/memory-pool.ts';

afterEach(() => vi.useRealTimers());

function createMember(pool: MemoryPool) {
  const member = {
    onGranted: vi.fn(),
    /** Returns true if the claim is granted. */
    claim(mebibytes: number, allocatedMebibytes = 0): boolean {
      pool.claim(member, {
        bytes: mebibytes * MEBIBYTE,
        allocatedBytes: allocatedMebibytes * MEBIBYTE,
        isQueued: false,
      });
      return !pool.isQueued(member);
    },
  };
  return member;
}

it('queues a claim that exceeds the pool, but never the largest workflow or a small one', () => {
  const pool = new MemoryPool(10 * MEBIBYTE);
  const [largestMember, mediumMember, queuedMember, smallMember] = Array.from({ length: 4 }, () => createMember(pool));
  expect([largestMember.claim(50), mediumMember.claim(8), queuedMember.claim(8), smallMember.claim(0.05)]).toEqual([
    true,
    true,
    false,
    true,
  ]);
  expect(largestMember.claim(150)).toBe(true);
  pool.release(mediumMember);
  expect(queuedMember.onGranted).toHaveBeenCalledOnce();
  expect(pool.isQueued(queuedMember)).toBe(false);
});

it('lets one workflow grow when all have allocated more than the pool', () => {
  const pool = new MemoryPool(10 * MEBIBYTE);
  const members = Array.from({ length: 3 }, () => createMember(pool));
  for (const member of members) member.claim(20, 20);
  expect(members.map((member) => member.claim(21, 20))).toEqual([true, false, false]);
});

it('admits a queued workflow beside idle ones only while the process has memory for it', () => {
  vi.useFakeTimers();
  let residentBytes = 1000 * MEBIBYTE;
  const pool = new MemoryPool(MEBIBYTE, () => residentBytes);
  const [parent, child] = [createMember(pool), createMember(pool)];
  expect([parent.claim(20, 20), child.claim(10)]).toEqual([true, false]);
  vi.advanceTimersByTime(60_000);
  expect(pool.isQueued(child)).toBe(true);
  residentBytes = 400 * MEBIBYTE;
  vi.advanceTimersByTime(30_000);
  expect(child.onGranted).toHaveBeenCalledOnce();
  expect(child.claim(15, 10)).toBe(true);
});

it('admits one queued workflow at a time beside idle ones above 1 GiB, within the available memory', () => {
  vi.useFakeTimers();
  let availableBytes = 10 * MEBIBYTE;
  const pool = new MemoryPool(
    MEBIBYTE,
    () => 1100 * MEBIBYTE,
    () => availableBytes,
  );
  const [idleMember, firstMember, secondMember] = Array.from({ length: 3 }, () => createMember(pool));
  const getQueueStates = () => [firstMember, secondMember].map((member) => pool.isQueued(member));
  expect([idleMember.claim(150, 150), firstMember.claim(10), secondMember.claim(10)]).toEqual([true, false, false]);
  vi.advanceTimersByTime(600_000);
  expect(getQueueStates()).toEqual([true, true]);
  availableBytes = 900 * MEBIBYTE;
  vi.advanceTimersByTime(60_000);
  expect(getQueueStates()).toEqual([false, true]);
  expect(firstMember.claim(25, 19)).toBe(false);
  vi.advanceTimersByTime(30_000);
  expect(getQueueStates()).toEqual([false, true]);
  pool.release(firstMember);
  vi.advanceTimersByTime(300_000);
  expect(pool.isQueued(secondMember)).toBe(false);
});
