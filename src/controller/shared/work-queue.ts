import pLimit, { type LimitFunction } from 'p-limit';
import type { Logger } from 'pino';
import type { Clock } from '../../api/clock.ts';
import { getErrorMessage } from '../../api/errors.ts';
import { getQueueName, instrumentTask, recordMetric } from './record-metric.ts';
import { systemClock } from './system.ts';

const MIN_RETRY_DELAY_MS = 250;
const MAX_RETRY_DELAY_MS = 30_000;
/** Timers ignore clock adjustments and system suspension, so a long delay is split into short ones. */
const MAX_TIMER_MS = 60_000;

interface QueueEntry {
  dueMs?: number;
  cancelTimer?: () => void;
  activeTask?: Promise<void>;
  failureCount: number;
}

/** Calls `processKey` for each key at its due time, never concurrently for one key, and retries it with backoff. */
export class WorkQueue {
  private readonly entries = new Map<string, QueueEntry>();
  private readonly limitConcurrency: LimitFunction;
  private readonly name: string;
  isStopped = false;
  private readonly processKey: (key: string) => Promise<void>;
  private readonly log: Logger;
  private readonly clock: Clock;

  /** The `task` binding of `log` determines the `queue_name` metric label, so it is a stable name. */
  constructor(processKey: (key: string) => Promise<void>, concurrency: number, log: Logger, clock = systemClock) {
    this.processKey = processKey;
    this.log = log;
    this.clock = clock;
    this.limitConcurrency = pLimit(concurrency);
    this.name = getQueueName(log.bindings().task);
  }

  /** If `key` is already queued, the earlier due time applies. */
  add(key: string, dueMs: number = this.clock.now()): void {
    const entry = this.entries.get(key) ?? { failureCount: 0 };
    if (this.isStopped || dueMs >= (entry.dueMs ?? Infinity)) return;
    this.entries.set(key, entry);
    entry.dueMs = dueMs;
    this.scheduleEntry(key, entry);
  }

  addAfter(key: string, delayMs: number): void {
    this.add(key, this.clock.now() + delayMs);
  }

  cancel(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    entry.dueMs = undefined;
    this.scheduleEntry(key, entry);
  }

  /** Resolves when the running tasks have completed. */
  async stop(): Promise<void> {
    this.isStopped = true;
    for (const key of this.entries.keys()) this.cancel(key);
    await Promise.all([...this.entries.values()].map(({ activeTask }) => activeTask));
  }

  private scheduleEntry(key: string, entry: QueueEntry): void {
    entry.cancelTimer?.();
    if (entry.activeTask) return;
    const delayMs = (entry.dueMs ?? 0) - this.clock.now();
    if (entry.dueMs === undefined) {
      this.entries.delete(key);
    } else if (delayMs > 0) {
      entry.cancelTimer = this.clock.setTimer(() => this.scheduleEntry(key, entry), Math.min(delayMs, MAX_TIMER_MS));
    } else {
      entry.activeTask = this.limitConcurrency(instrumentTask(this.name, () => this.processEntry(key, entry))).then(
        () => {
          entry.activeTask = undefined;
          this.scheduleEntry(key, entry);
        },
      );
    }
  }

  private async processEntry(key: string, entry: QueueEntry): Promise<void> {
    if (entry.dueMs === undefined || entry.dueMs > this.clock.now()) return;
    entry.dueMs = undefined;
    try {
      await this.processKey(key);
      entry.failureCount = 0;
    } catch (error) {
      recordMetric('queue_retries', { queue_name: this.name });
      this.log.warn({ key, cause: getErrorMessage(error) }, 'task failed; retrying');
      this.addAfter(key, Math.min(MIN_RETRY_DELAY_MS * 2 ** entry.failureCount++, MAX_RETRY_DELAY_MS));
    }
  }
}
