// Sends Kubernetes Events in the background, with a bounded rate and queue size, so that they never delay a workflow.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Cluster } from '../../api/cluster.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { Event } from '../../api/index.ts';
import { EVENTS } from '../../api/resources.ts';
import { recordMetric } from '../shared/record-metric.ts';

export interface EventLimits {
  perSecond: number;
  burst: number;
  capacity: number;
}

const DEFAULT_LIMITS: EventLimits = { perSecond: 20, burst: 50, capacity: 2000 };
const FLUSH_TIMEOUT_MS = 2000;
const WARNING_INTERVAL_MS = 60_000;

/** One namespace's events, in descending order of priority. */
type NamespaceQueue = [workflowWarning: Event[], workflowNormal: Event[], nodeWarning: Event[], nodeNormal: Event[]];

function countEvents(queue: NamespaceQueue): number {
  return queue.reduce((size, events) => size + events.length, 0);
}

export class EventQueue {
  private readonly queuesByNamespace = new Map<string, NamespaceQueue>();
  private eventCount = 0;
  /** When the token bucket will be full again. */
  private fullAtMs = 0;
  private lastWarningMs = -Infinity;
  private sendLoop?: Promise<void>;
  private readonly cluster: Cluster;
  private readonly log: Logger;
  private readonly limits: EventLimits;

  constructor(cluster: Cluster, log: Logger, limits: EventLimits = DEFAULT_LIMITS) {
    this.cluster = cluster;
    this.log = log;
    this.limits = limits;
  }

  add(event: Event, subject: 'workflow' | 'node'): void {
    const { namespace = '' } = event.metadata;
    const queue = this.queuesByNamespace.getOrInsert(namespace, [[], [], [], []]);
    queue[(subject === 'workflow' ? 0 : 2) + (event.type === 'Warning' ? 0 : 1)]?.push(event);
    if (++this.eventCount > this.limits.capacity) this.dropEvent();
    this.sendLoop ??= this.sendQueuedEvents();
  }

  /** Drops the events that are unsent after FLUSH_TIMEOUT_MS. */
  async stop(): Promise<void> {
    await Promise.race([this.sendLoop, sleep(FLUSH_TIMEOUT_MS, undefined, { ref: false })]);
    this.queuesByNamespace.clear();
    this.eventCount = 0;
  }

  /** Drops the oldest event of the lowest priority from the largest queue. */
  private dropEvent(): void {
    const [namespace, queue] = [...this.queuesByNamespace].reduce((maxEntry, entry) =>
      countEvents(entry[1]) > countEvents(maxEntry[1]) ? entry : maxEntry,
    );
    queue.findLast((events) => events.length > 0)?.shift();
    if (countEvents(queue) === 0) this.queuesByNamespace.delete(namespace);
    this.eventCount--;
    recordMetric('tiphys_events_total', { outcome: 'dropped' });
  }

  /** Round-robin across namespaces: a Map has insertion order, so setting a key again moves it to the end. */
  private dequeueEvent(): Event | undefined {
    for (const [namespace, queue] of this.queuesByNamespace) {
      const event = queue.find((events) => events.length > 0)?.shift();
      this.queuesByNamespace.delete(namespace);
      if (countEvents(queue) > 0) this.queuesByNamespace.set(namespace, queue);
      this.eventCount--;
      return event;
    }
    return undefined;
  }

  private async sendQueuedEvents(): Promise<void> {
    const intervalMs = 1000 / this.limits.perSecond;
    do {
      const nowMs = performance.now();
      this.fullAtMs = Math.max(this.fullAtMs, nowMs) + intervalMs;
      await sleep(Math.max(this.fullAtMs - this.limits.burst * intervalMs - nowMs, 0));
      const event = this.dequeueEvent();
      if (event) await this.sendEvent(event);
    } while (this.eventCount > 0);
    this.sendLoop = undefined;
  }

  private async sendEvent(event: Event): Promise<void> {
    try {
      await this.cluster.create(EVENTS, event);
      recordMetric('tiphys_events_total', { outcome: 'sent' });
    } catch (error) {
      recordMetric('tiphys_events_total', { outcome: 'failed' });
      if (performance.now() - this.lastWarningMs < WARNING_INTERVAL_MS) return;
      this.lastWarningMs = performance.now();
      this.log.warn({ namespace: event.metadata.namespace, cause: getErrorMessage(error) }, 'cannot create an Event');
    }
  }
}
