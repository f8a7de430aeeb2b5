// The two resources that all workflows in this process compete for: memory, and Temporal's workflow thread.
import type { Clock } from '../../api/clock.ts';
import { DEFAULT_SHARED_STATE_BYTES } from '../../api/limits/budget.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import type { Event } from '../../engine/index.ts';
import { FairSemaphore } from '../../kube/fair-semaphore.ts';
import type { ActivityInput } from '../../temporal/contract.ts';
import { MemoryPool, type PoolMember } from './memory-pool.ts';

/** An engine transition with this many evaluation steps or changed nodes takes tens of milliseconds. */
const [EXPENSIVE_STEP_COUNT, EXPENSIVE_NODE_COUNT] = [1_000_000, 200];
/** The thread runs one transition at a time. The second keeps it busy. */
const MAX_EXPENSIVE_TRANSITIONS = 2;
/** A workflow that continues as new, or moves to another replica, starts no next activity to return its permit. */
const PERMIT_TIMEOUT_MS = 2000;

export class SharedResources {
  readonly thread = new FairSemaphore(MAX_EXPENSIVE_TRANSITIONS);
  readonly memory: MemoryPool;
  readonly clock: Clock;

  constructor(clock: Clock, sharedStateBytes: number = DEFAULT_SHARED_STATE_BYTES) {
    this.clock = clock;
    this.memory = new MemoryPool(sharedStateBytes);
  }
}

/** One session's share of the `SharedResources`. */
export class ResourceLease implements PoolMember {
  private lastStepCount = 0;
  private isExpensive = false;
  private isClosed = false;
  /** The value that was last sent to the engine, or that it reported. */
  private isQueuedInEngine?: boolean;
  private releasePermit?: () => void;
  private readonly namespace: string;
  private readonly resources: SharedResources;
  readonly onGranted: () => void;

  constructor({ namespace }: WorkflowRef, resources: SharedResources, onEvent: (event: Event) => void) {
    this.namespace = namespace;
    this.resources = resources;
    this.onGranted = () => onEvent(this.takeMemoryEvent());
  }

  get isQueued(): boolean {
    return this.resources.memory.isQueued(this);
  }

  /** Call for each activity. Returns an event if the engine must start or stop waiting for memory. */
  claim({ usage, update }: ActivityInput): Event | undefined {
    this.releasePermit?.();
    if (!usage) return undefined;
    const stepCount = usage.steps - this.lastStepCount;
    this.isExpensive = stepCount >= EXPENSIVE_STEP_COUNT || (update?.nodes.length ?? 0) >= EXPENSIVE_NODE_COUNT;
    this.lastStepCount = usage.steps;
    this.resources.memory.claim(this, usage);
    this.isQueuedInEngine ??= usage.isQueued;
    const isInSync = this.isQueued === this.isQueuedInEngine && this.isQueued === usage.isQueued;
    return isInSync ? undefined : this.takeMemoryEvent();
  }

  /** A workflow whose last transition was expensive needs a permit, so other workflows wait for at most two. */
  async waitForThread(): Promise<void> {
    if (!this.isExpensive || this.isClosed) return;
    const [acquisition, release] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    void this.resources.thread.run(this.namespace, async () => {
      acquisition.resolve();
      if (this.isClosed) return;
      this.releasePermit = release.resolve;
      await release.promise.finally(this.resources.clock.setTimer(release.resolve, PERMIT_TIMEOUT_MS));
    });
    await acquisition.promise;
  }

  close(): void {
    this.isClosed = true;
    this.releasePermit?.();
    this.resources.memory.release(this);
  }

  private takeMemoryEvent(): Event {
    this.isQueuedInEngine = this.isQueued;
    return { kind: 'memory', isQueued: this.isQueued };
  }
}
