// Probes the API server, to measure its reachability from this process and its clock offset.
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError } from '../api/cluster.ts';
import type { ApiClient } from './api-client.ts';

const PROBE_INTERVAL_MS = 3000;
const PROBE_TIMEOUT_MS = 4000;
/** Failures are counted instead of timed, so that a stalled event loop is not reported as an outage. */
const FAILURE_THRESHOLD = 3;

export class ApiServerMonitor extends EventEmitter<{ reachability: [isReachable: boolean] }> {
  /** A lower bound on how far the API server's clock is ahead of the local one. Never negative. */
  clockOffsetMs = 0;
  private readonly stopController = new AbortController();
  private readonly client: Pick<ApiClient, 'openStream'>;

  constructor(client: Pick<ApiClient, 'openStream'>) {
    super();
    this.client = client;
  }

  /** Resolves after the first probe, and continues to probe until `stop`. */
  async start(intervalMs: number = PROBE_INTERVAL_MS): Promise<void> {
    await this.probeServer();
    void this.runProbes(intervalMs);
  }

  stop(): void {
    this.stopController.abort();
    this.removeAllListeners();
  }

  private async runProbes(intervalMs: number): Promise<void> {
    for (let failureCount = 0; !this.stopController.signal.aborted;) {
      await sleep(intervalMs, undefined, { ref: false });
      const wasReachable = failureCount < FAILURE_THRESHOLD;
      failureCount = (await this.probeServer()) ? 0 : failureCount + 1;
      const isReachable = failureCount < FAILURE_THRESHOLD;
      if (isReachable !== wasReachable) this.emit('reachability', isReachable);
    }
  }

  /** A stream bypasses the client's request queue, which slow admission webhooks can fill. */
  private async probeServer(): Promise<boolean> {
    const signal = AbortSignal.any([this.stopController.signal, AbortSignal.timeout(PROBE_TIMEOUT_MS)]);
    try {
      const response = await this.client.openStream('/version', PROBE_TIMEOUT_MS, signal);
      this.clockOffsetMs = Math.max(Date.parse(response.headers.date ?? '') - Date.now() || 0, 0);
      response.resume();
      return true;
    } catch (error) {
      // With status 401, every other request of this process fails too.
      return error instanceof ClusterError && error.code > 401 && error.code < 500;
    }
  }
}
