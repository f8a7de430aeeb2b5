// Limits a worker's polling to the rate at which it completes tasks. A fixed slot count cannot: most tasks only wait
// for pods, so the count must be large, and that many CPU-bound tasks would all exceed the workflow task timeout.
import { EventEmitter, once } from 'node:events';
import type { CustomSlotSupplier, SlotPermit, WorkflowSlotInfo } from '@temporalio/worker';

/** A workflow occupies one task slot and one local activity slot while it waits for its pods. */
export const MAX_CONCURRENT_TASKS = 500;
/** Limits the tasks that are outside an activity: replaying, running the engine or completing. */
const MAX_BUSY_TASKS = 32;

export class AdaptiveSlotSupplier implements CustomSlotSupplier<WorkflowSlotInfo> {
  readonly type = 'custom';
  private readonly usedPermits = new Set<SlotPermit>();
  private readonly releasedPermits = new WeakSet<SlotPermit>();
  private readonly emitter = new EventEmitter().setMaxListeners(0);
  private runningActivityCount = 0;
  private isPaused = false;

  async reserveSlot(_context: unknown, signal: AbortSignal): Promise<SlotPermit> {
    while (!this.hasCapacity) await once(this.emitter, 'available', { signal });
    return {};
  }

  tryReserveSlot(): SlotPermit | null {
    return this.hasCapacity ? {} : null;
  }

  markSlotUsed({ permit }: { permit: SlotPermit }): void {
    if (!this.releasedPermits.has(permit)) this.usedPermits.add(permit);
  }

  releaseSlot({ permit }: { permit: SlotPermit }): void {
    this.releasedPermits.add(permit);
    this.usedPermits.delete(permit);
    this.emitAvailableSlot();
  }

  /** While `isPaused`, the worker starts no poll. A poll in progress can still return one task. */
  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    this.emitAvailableSlot();
  }

  async trackActivity<T>(runActivity: () => Promise<T>): Promise<T> {
    this.runningActivityCount++;
    this.emitAvailableSlot();
    try {
      return await runActivity();
    } finally {
      this.runningActivityCount--;
    }
  }

  private get hasCapacity(): boolean {
    const { size } = this.usedPermits;
    return !this.isPaused && size < MAX_CONCURRENT_TASKS && size - this.runningActivityCount < MAX_BUSY_TASKS;
  }

  private emitAvailableSlot(): void {
    if (this.hasCapacity) this.emitter.emit('available');
  }
}
