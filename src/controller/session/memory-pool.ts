// Queues large workflows so that together they fit in this process. Sizes are in the bytes that a budget counts.
//
// The largest workflow may always grow up to its budget, so one can always complete. The others share a fixed pool.
import { getHeapStatistics } from 'node:v8';
import { MEBIBYTE } from '../../api/limits/budget.ts';
import { type MemoryClaim, SMALL_WORKFLOW_BYTES } from '../../engine/index.ts';

/** The pool's holders may be idle for days, or may depend on a queued workflow through a lock or as its parent. */
const OVERCOMMIT_INTERVAL_MS = 30_000;
/** Peak resident memory per byte that a budget counts. */
const RESIDENT_BYTES_PER_BYTE = 6;
/** The pool exceeds its capacity only if the projected resident memory stays below this limit. */
const MAX_OVERCOMMITTED_RESIDENT_BYTES = 1024 * MEBIBYTE;

/** After this long without an allocation or release, the pool's holders are considered idle. */
const STALL_TIMEOUT_MS = 300_000;

/** Returns the bytes that this process can allocate before it reaches the limit of its container, its host or V8. */
function measureAvailableBytes(): number {
  return Math.min(process.availableMemory(), getHeapStatistics().total_available_size);
}

export interface PoolMember {
  /** Called when a queued member's claim has been granted. */
  onGranted(): void;
}

interface Account {
  /** Granted or already allocated, in excess of the size that needs no grant. */
  heldBytes: number;
  allocatedBytes: number;
  /** Present while the member is queued. */
  requestedBytes?: number;
}

export class MemoryPool {
  /** In order of arrival. */
  private readonly accounts = new Map<PoolMember, Account>();
  private overcommitTimer?: NodeJS.Timeout;
  private lastProgressAtMs = Date.now();
  /** The member admitted after `STALL_TIMEOUT_MS`. It may keep growing while memory is available. */
  private exemptMember?: PoolMember;
  private readonly capacityBytes: number;
  private readonly getResidentBytes: () => number;
  private readonly getAvailableBytes: () => number;

  constructor(
    capacityBytes: number,
    getResidentBytes: () => number = process.memoryUsage.rss,
    getAvailableBytes: () => number = measureAvailableBytes,
  ) {
    this.getAvailableBytes = getAvailableBytes;
    this.capacityBytes = capacityBytes;
    this.getResidentBytes = getResidentBytes;
  }

  isQueued(member: PoolMember): boolean {
    return this.accounts.get(member)?.requestedBytes !== undefined;
  }

  /** Call for each activity of `member`, and then read `isQueued`. */
  claim(member: PoolMember, { bytes, allocatedBytes }: MemoryClaim): void {
    const requestedBytes = bytes - SMALL_WORKFLOW_BYTES;
    if (requestedBytes <= 0) return this.release(member);
    const account = this.accounts.getOrInsert(member, { heldBytes: 0, allocatedBytes: 0 });
    const previousBytes = account.allocatedBytes;
    account.allocatedBytes = Math.max(allocatedBytes - SMALL_WORKFLOW_BYTES, 0);
    if (account.allocatedBytes > previousBytes) this.lastProgressAtMs = Date.now();
    if (account.requestedBytes === undefined && requestedBytes <= account.heldBytes) return;
    // Allocated bytes count against the pool immediately, but do not grant the claim.
    account.heldBytes = Math.max(account.heldBytes, account.allocatedBytes);
    account.requestedBytes = requestedBytes;
    this.grantQueuedClaims(member);
  }

  release(member: PoolMember): void {
    if (!this.accounts.delete(member)) return;
    if (member === this.exemptMember) this.exemptMember = undefined;
    this.lastProgressAtMs = Date.now();
    this.grantQueuedClaims();
  }

  /** `caller` reads `isQueued` itself, so its `onGranted` is not called. */
  private grantQueuedClaims(caller?: PoolMember): void {
    let [totalBytes, largestBytes] = [0, 0];
    for (const { heldBytes } of this.accounts.values()) {
      totalBytes += heldBytes;
      largestBytes = Math.max(largestBytes, heldBytes);
    }
    // If several accounts have `largestBytes`, only the first counts as the largest.
    const largestAccount = this.accounts.values().find(({ heldBytes }) => heldBytes === largestBytes);
    let hasQueue = false;
    for (const [member, account] of this.accounts) {
      const { requestedBytes, heldBytes } = account;
      if (requestedBytes === undefined) continue;
      const newTotalBytes = totalBytes - heldBytes + requestedBytes;
      const sharedBytes = newTotalBytes - Math.max(largestBytes, requestedBytes);
      if (sharedBytes > this.capacityBytes && !(account === largestAccount && heldBytes === largestBytes)) {
        hasQueue = true;
        continue;
      }
      [totalBytes, largestBytes] = [newTotalBytes, Math.max(largestBytes, requestedBytes)];
      this.grantClaim(member, account, caller);
    }
    if (hasQueue) this.overcommitTimer ??= setInterval(() => this.overcommitMemory(), OVERCOMMIT_INTERVAL_MS).unref();
    else {
      clearInterval(this.overcommitTimer);
      this.overcommitTimer = undefined;
    }
  }

  private grantClaim(member: PoolMember, account: Account, caller?: PoolMember): void {
    account.heldBytes = Math.max(account.requestedBytes ?? 0, account.heldBytes);
    account.requestedBytes = undefined;
    if (member !== caller) member.onGranted();
  }

  /** Idle workflows use less memory than the pool assumes. Grants the queued claims that fit in the difference. */
  private overcommitMemory(): void {
    this.grantClaimsWithin(MAX_OVERCOMMITTED_RESIDENT_BYTES - this.getResidentBytes(), this.accounts.keys());
    if (this.exemptMember) this.grantClaimsWithin(this.getAvailableBytes(), [this.exemptMember]);
    if (Date.now() - this.lastProgressAtMs < STALL_TIMEOUT_MS) return;
    const member = this.accounts
      .keys()
      .find((candidate) => this.grantClaimsWithin(this.getAvailableBytes(), [candidate]));
    if (!member) return;
    this.exemptMember = member;
    this.lastProgressAtMs = Date.now();
  }

  /** Grants the claims of `members` that fit in `residentBytes`. Returns true if it granted any. */
  private grantClaimsWithin(residentBytes: number, members: Iterable<PoolMember>): boolean {
    let freeBytes = residentBytes / RESIDENT_BYTES_PER_BYTE;
    for (const { heldBytes, allocatedBytes } of this.accounts.values()) freeBytes -= heldBytes - allocatedBytes;
    let hasGranted = false;
    for (const member of members) {
      const account = this.accounts.get(member);
      if (account?.requestedBytes === undefined) continue;
      // A running workflow keeps growing, so the grant is twice its claim.
      const grantedBytes = 2 * account.requestedBytes;
      if (grantedBytes - account.heldBytes > freeBytes) continue;
      freeBytes -= grantedBytes - account.heldBytes;
      account.requestedBytes = grantedBytes;
      this.grantClaim(member, account);
      hasGranted = true;
    }
    return hasGranted;
  }
}
