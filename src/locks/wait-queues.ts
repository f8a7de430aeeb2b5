/** Bounds the requests for one set of locks that a workflow sends to the lock manager, whatever the size of a loop. */
export const MAX_SENT_WAITERS_PER_QUEUE = 200;

/** One workflow's waiters, in one queue for each set of locks. No operation's cost depends on a queue's length. */
export class WaitQueues<Waiter extends { queueKey: string; enclosingHolders?: string[] }> {
  /** Maps each waiter to its sequence number, by queue key. */
  private readonly queues = new Map<string, Map<Waiter, number>>();
  /** The same waiters by queue key and enclosing holders. Deadlock detection needs the first of each group. */
  private readonly groups = new Map<string, Map<Waiter, number>>();
  private nextSequence = 0;

  get isEmpty(): boolean {
    return this.queues.size === 0;
  }

  add(waiter: Waiter): void {
    const sequence = this.nextSequence++;
    for (const [index, key] of this.getIndexKeys(waiter)) index.getOrInsert(key, new Map()).set(waiter, sequence);
  }

  delete(waiter: Waiter): void {
    for (const [index, key] of this.getIndexKeys(waiter)) {
      index.get(key)?.delete(waiter);
      if (index.get(key)?.size === 0) index.delete(key);
    }
  }

  /** Returns the first `MAX_SENT_WAITERS_PER_QUEUE` of each queue and the first of each group, in insertion order. */
  getLeadingWaiters(): Waiter[] {
    const leadingWaiters = new Map([
      ...this.queues.values().flatMap((queue) => queue.entries().take(MAX_SENT_WAITERS_PER_QUEUE)),
      ...this.groups.values().flatMap((group) => group.entries().take(1)),
    ]);
    return [...leadingWaiters].sort(([, left], [, right]) => left - right).map(([waiter]) => waiter);
  }

  private getIndexKeys({ queueKey, enclosingHolders }: Waiter): [Map<string, Map<Waiter, number>>, string][] {
    return [
      [this.queues, queueKey],
      [this.groups, `${queueKey} ${enclosingHolders}`],
    ];
  }
}
