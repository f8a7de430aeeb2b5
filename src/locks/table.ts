// The holders and waiters of each lock. A request is granted all of its locks atomically.
import { Heap } from 'heap-js';

export interface LockPriority {
  priority: number;
  createdAtMs: number;
  /** May be granted before an earlier request that waits for another lock, which this request's workflow may hold. */
  overtakes?: boolean;
}

export interface LockRequest extends LockPriority {
  /** The Temporal workflow ID. */
  run: string;
  node: string;
  /** Sorted and distinct. */
  locks: string[];
  held?: boolean;
  /** The nodes of the same workflow that hold locks and cannot complete before `node`. */
  enclosingHolders?: string[];
}

/** `sequence` breaks ties. A granted or removed entry is deleted lazily, when it reaches the top of its heap. */
export type LockEntry = LockRequest & { sequence: number; isRemoved?: true };
type Queue = Heap<LockEntry>;
type Candidate = { entry: LockEntry; name: string };

interface LockState {
  limit: number;
  holders: Set<LockEntry>;
  waiterCount: number;
  queue: Queue;
  /** The requests with `overtakes`, by their set of locks. If the first of a queue is blocked, all of it is. */
  bypassQueues: Map<string, Queue>;
}

function comparePriority(left: LockEntry, right: LockEntry): number {
  return right.priority - left.priority || left.createdAtMs - right.createdAtMs || left.sequence - right.sequence;
}

function createLock(): LockState {
  return { limit: 0, holders: new Set(), waiterCount: 0, queue: new Heap(comparePriority), bypassQueues: new Map() };
}

function peekWaiter(queue: Queue): LockEntry | undefined {
  while (queue.peek()?.held || queue.peek()?.isRemoved) queue.pop();
  return queue.peek();
}

function getQueueKey({ locks }: LockRequest): string {
  return JSON.stringify(locks);
}

export class LockTable {
  private readonly locks = new Map<string, LockState>();
  /** By workflow ID, then by node. */
  private readonly entriesByWorkflow = new Map<string, Map<string, LockEntry>>();
  private readonly changedLocks = new Set<string>();
  private nextSequence = 0;
  size = 0;

  /** Idempotent: an existing request keeps its queue position. A request with `held` bypasses the limits. */
  add(request: LockRequest): void {
    const existingEntry = this.find(request.run, request.node);
    if (existingEntry && getQueueKey(existingEntry) === getQueueKey(request) && (existingEntry.held || !request.held)) {
      // Version 0.1.0 did not send `enclosingHolders`.
      existingEntry.enclosingHolders ??= request.enclosingHolders;
      return;
    }
    const entry: LockEntry = { ...request, sequence: this.nextSequence++ };
    for (const name of request.locks) this.addEntry(this.getOrCreateLock(name), entry);
    this.remove(request.run, request.node);
    for (const name of request.locks) this.changedLocks.add(name);
    this.entriesByWorkflow.getOrInsert(request.run, new Map()).set(request.node, entry);
    this.size++;
  }

  remove(workflowId: string, node: string): void {
    const entries = this.entriesByWorkflow.get(workflowId);
    const entry = entries?.get(node);
    if (!entries || !entry) return;
    entries.delete(node);
    if (entries.size === 0) this.entriesByWorkflow.delete(workflowId);
    this.size--;
    entry.isRemoved = true;
    for (const name of entry.locks) {
      const lock = this.getOrCreateLock(name);
      if (!lock.holders.delete(entry)) lock.waiterCount--;
      this.changedLocks.add(name);
    }
  }

  /** A lock is not granted until it has a limit. The limit is deleted once the lock has no holders or waiters. */
  setLimit(name: string, limit: number): void {
    this.getOrCreateLock(name).limit = limit;
    this.changedLocks.add(name);
  }

  /** Grants, in priority order, every request that the changes since the last call have unblocked. */
  grantRequests(): LockRequest[] {
    const candidates = new Heap<Candidate>((left, right) => comparePriority(left.entry, right.entry));
    const addCandidate = (name: string): void => {
      const entry = this.findGrantableEntry(name);
      if (entry) candidates.push({ entry, name });
    };
    this.changedLocks.forEach(addCandidate);
    const grantedRequests: LockRequest[] = [];
    for (let candidate = candidates.pop(); candidate; candidate = candidates.pop()) {
      const { entry, name } = candidate;
      if (this.findGrantableEntry(name) !== entry) {
        addCandidate(name);
        continue;
      }
      entry.held = true;
      for (const lock of entry.locks.map((lockName) => this.getOrCreateLock(lockName))) {
        lock.holders.add(entry);
        lock.waiterCount--;
      }
      grantedRequests.push(entry);
      entry.locks.forEach(addCandidate);
    }
    for (const name of this.changedLocks) {
      const { holders, waiterCount } = this.getOrCreateLock(name);
      if (holders.size + waiterCount === 0) this.locks.delete(name);
    }
    this.changedLocks.clear();
    return grantedRequests;
  }

  find(workflowId: string, node: string): LockRequest | undefined {
    return this.entriesByWorkflow.get(workflowId)?.get(node);
  }

  getRequests(workflowId: string): LockEntry[] {
    return [...(this.entriesByWorkflow.get(workflowId)?.values() ?? [])];
  }

  /** Returns the requests in insertion order, so that adding them to another table preserves the queues. */
  getAllRequests(): LockRequest[] {
    const entries = [...this.entriesByWorkflow.values()].flatMap((entriesByNode) => [...entriesByNode.values()]);
    return entries.sort((left, right) => left.sequence - right.sequence).map(({ sequence: _, ...request }) => request);
  }

  isAwaited(name: string): boolean {
    return Boolean(this.locks.get(name)?.waiterCount);
  }

  getLimit(name: string): number {
    return this.locks.get(name)?.limit ?? 0;
  }

  /** Returns the holders of a lock that has no free capacity. With a limit of 0, waiters wait for the limit instead. */
  getBlockingHolders(name: string): LockEntry[] {
    const lock = this.locks.get(name);
    return lock && lock.limit > 0 && lock.holders.size >= lock.limit ? [...lock.holders] : [];
  }

  private addEntry(lock: LockState, entry: LockEntry): void {
    if (entry.held) return void lock.holders.add(entry);
    lock.waiterCount++;
    lock.queue.push(entry);
    if (entry.overtakes) lock.bypassQueues.getOrInsert(getQueueKey(entry), new Heap(comparePriority)).push(entry);
  }

  /** Finds the highest-priority request for the lock `name` that can be granted all of its locks. */
  private findGrantableEntry(name: string): LockEntry | undefined {
    const lock = this.getOrCreateLock(name);
    const firstWaiter = peekWaiter(lock.queue);
    if (!firstWaiter || lock.holders.size >= lock.limit) return undefined;
    if (this.canGrant(firstWaiter)) return firstWaiter;
    let highestEntry: LockEntry | undefined;
    for (const [key, queue] of lock.bypassQueues) {
      const entry = peekWaiter(queue);
      if (!entry) lock.bypassQueues.delete(key);
      else if (this.canGrant(entry) && (!highestEntry || comparePriority(entry, highestEntry) < 0))
        highestEntry = entry;
    }
    return highestEntry;
  }

  private canGrant(entry: LockEntry): boolean {
    return entry.locks.every((name) => {
      const { holders, limit, queue } = this.getOrCreateLock(name);
      return holders.size < limit && (entry.overtakes || peekWaiter(queue) === entry);
    });
  }

  private getOrCreateLock(name: string): LockState {
    return this.locks.getOrInsertComputed(name, createLock);
  }
}
