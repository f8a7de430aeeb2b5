// `resourceRateLimit`: a token bucket for creating pods. Each replica takes an equal share of the rate and the burst.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { ControllerConfig } from '../../api/config.ts';
import { recordMetric } from '../shared/record-metric.ts';

/** For a token that is available sooner, `acquireToken` sleeps instead of returning a delay. */
const MAX_INLINE_WAIT_MS = 1000;
const REPLICA_COUNT_TTL_MS = 10_000;
const MAX_CACHED_WORKFLOWS = 10_000;

export class PodRateLimiter {
  /** When the bucket will be full again. */
  private fullAtMs = 0;
  /** The last retry time per workflow UID. No token is reserved for a retry, so no workflow starves another. */
  private readonly lastRetryTimesMs = new LRUCache<string, number>({ max: MAX_CACHED_WORKFLOWS });
  private cachedReplicas = { count: Promise.resolve(1), fetchedMs: -Infinity };
  private readonly getConfig: () => ControllerConfig;
  private readonly countReplicas: () => Promise<number>;

  constructor(getConfig: () => ControllerConfig, countReplicas: () => Promise<number>) {
    this.getConfig = getConfig;
    this.countReplicas = countReplicas;
  }

  /** Returns undefined once the pod may be created, otherwise the retry delay in milliseconds. */
  async acquireToken(workflowUid: string): Promise<number | undefined> {
    const { limit = 0, burst = 1 } = this.getConfig().resourceRateLimit ?? {};
    if (limit <= 0) return undefined;
    const replicaCount = await this.getReplicaCount();
    const intervalMs = (1000 * replicaCount) / limit;
    const nowMs = Date.now();
    const fullAtMs = Math.max(this.fullAtMs, nowMs) + intervalMs;
    const waitMs = fullAtMs - Math.max(burst / replicaCount, 1) * intervalMs - nowMs;
    recordMetric('resource_rate_limiter_latency', {}, Math.max(waitMs, 0) / 1000);
    if (waitMs <= MAX_INLINE_WAIT_MS) {
      this.fullAtMs = fullAtMs;
      if (waitMs > 0) await sleep(waitMs);
      return undefined;
    }
    const retryAtMs = Math.max((this.lastRetryTimesMs.get(workflowUid) ?? 0) + intervalMs, nowMs + waitMs);
    this.lastRetryTimesMs.set(workflowUid, retryAtMs);
    return Math.ceil(retryAtMs - nowMs);
  }

  private getReplicaCount(): Promise<number> {
    const { count, fetchedMs } = this.cachedReplicas;
    if (Date.now() - fetchedMs > REPLICA_COUNT_TTL_MS) {
      this.cachedReplicas = { count: this.countReplicas().catch(() => count), fetchedMs: Date.now() };
    }
    return this.cachedReplicas.count;
  }
}
