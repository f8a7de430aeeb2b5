// Tracks which search attributes are registered. The operator can add or remove them at any time.
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import { getErrorMessage } from '../../api/errors.ts';
import { listRegisteredAttributes } from '../../temporal/client/server-features.ts';

const REFRESH_INTERVAL_MS = 30_000;
/** Temporal allows a namespace 10 visibility requests a second, and a refresh sends four. */
const MIN_REFRESH_INTERVAL_MS = 2000;
const REQUEST_TIMEOUT_MS = 3000;

export class SearchAttributeRegistry {
  /** Undefined if none is registered, so that activity results do not grow. */
  names?: string[];
  readonly synced: Promise<void>;
  private pendingRefresh?: Promise<void>;
  private refreshedAtMs = -Infinity;
  private readonly timer: NodeJS.Timeout;
  private readonly client: Client;
  private readonly log: Logger;

  constructor(client: Client, log: Logger, intervalMs: number = REFRESH_INTERVAL_MS) {
    this.client = client;
    this.log = log;
    this.synced = this.refreshNames();
    this.timer = setInterval(() => this.refreshNames(), intervalMs).unref();
  }

  /** Call if a workflow task may have failed because an attribute in `names` was removed. */
  async confirmNames(): Promise<void> {
    if (this.names && performance.now() - this.refreshedAtMs > MIN_REFRESH_INTERVAL_MS) await this.refreshNames();
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    await this.pendingRefresh;
  }

  private refreshNames(): Promise<void> {
    this.pendingRefresh ??= this.fetchNames().finally(() => {
      this.pendingRefresh = undefined;
      this.refreshedAtMs = performance.now();
    });
    return this.pendingRefresh;
  }

  /** Keeps the previous names if a request fails. */
  private async fetchNames(): Promise<void> {
    const { client, log } = this;
    try {
      const names = await client.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, () =>
        listRegisteredAttributes(client.workflowService, client.options.namespace),
      );
      if (String(names) !== String(this.names ?? [])) log.info({ names }, 'the registered search attributes changed');
      this.names = names.length > 0 ? names : undefined;
    } catch (error) {
      log.debug({ cause: getErrorMessage(error) }, 'cannot detect the search attributes');
    }
  }
}
