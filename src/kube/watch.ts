import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import {
  ClusterError,
  type KubeObject,
  type Query,
  type ResourceType,
  type Watch,
  type Watcher,
} from '../api/cluster.ts';
import { classifyError, UserError } from '../api/errors.ts';
import { parseExactJson } from '../api/json/large-integers.ts';
import type { ApiClient } from './api-client.ts';
import { listPages, normalizeObject } from './listing.ts';
import { buildQueryPath } from './paths.ts';

const FIRST_RETRY_DELAY_MS = 100;
const MAX_RETRY_DELAY_MS = 10_000;
/** If the server closes a watch sooner than this, it is reopened after a backoff. */
const MIN_HEALTHY_WATCH_MS = 1000;

export interface WatchOptions {
  log?: Pick<Logger, 'warn'>;
  /** The server-side timeout of each watch. A connection that is idle for longer is considered broken. */
  timeoutSeconds?: number;
}

type WatchEvent<T> =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T }
  | { type: 'ERROR'; object: { code: number; reason: string; message: string } };

function getCacheKey({ metadata }: KubeObject): string {
  return `${metadata.namespace ?? ''}/${metadata.name}`;
}

/** The server has compacted the watch's `resourceVersion`, or was restored from a backup that precedes it. */
function isRelistRequired(error: unknown): boolean {
  return error instanceof ClusterError && (error.code === 410 || /too large resource version/i.test(error.message));
}

function toPermanentError(type: ResourceType, query: Query, error: unknown): UserError | undefined {
  if (!(error instanceof ClusterError) || error.code < 400 || error.code === 410) return undefined;
  // The client has already renewed its credentials once after a 401.
  if (error.code !== 401 && classifyError(error) === 'transient') return undefined;
  if (error.code === 404) {
    return new UserError(`the cluster has no ${type.plural} in ${type.apiVersion}: install Argo's CRDs first`);
  }
  const scope = query.namespace === undefined ? 'across the cluster' : `in namespace ${query.namespace}`;
  return new UserError(`cannot watch ${type.plural} ${scope}: ${error.message}`);
}

/** Lists, then watches from the list's `resourceVersion`. Caches only versions, never objects. */
export class ListWatch<T extends KubeObject> implements Watch {
  readonly synced: Promise<void>;
  private readonly stopController = new AbortController();
  private readonly versionsByKey = new Map<string, { uid: string; resourceVersion: string }>();
  /** The version at which the next watch starts. Undefined if a list is required. */
  private resourceVersion?: string;
  private failureCount = 0;
  private readonly client: ApiClient;
  private readonly type: ResourceType<T>;
  private readonly query: Query;
  private readonly watcher: Watcher<T>;
  private readonly options: WatchOptions;

  constructor(client: ApiClient, type: ResourceType<T>, query: Query, watcher: Watcher<T>, options: WatchOptions) {
    this.client = client;
    this.type = type;
    this.query = query;
    this.watcher = watcher;
    this.options = options;
    this.synced = this.runInitialList();
    this.synced.then(
      () => this.runWatchLoop(),
      () => this.stop(),
    );
  }

  stop(): void {
    this.stopController.abort();
  }

  private get isStopped(): boolean {
    return this.stopController.signal.aborted;
  }

  private async runInitialList(): Promise<void> {
    while (!this.isStopped && this.resourceVersion === undefined) {
      await this.listObjects().catch((error: unknown) => {
        const permanentError = toPermanentError(this.type, this.query, error);
        if (permanentError) throw permanentError;
        return this.handleError(error);
      });
    }
  }

  private async runWatchLoop(): Promise<void> {
    while (!this.isStopped) {
      const request = this.resourceVersion === undefined ? this.listObjects() : this.watchObjects(this.resourceVersion);
      await request.catch((error: unknown) => this.handleError(error));
    }
  }

  private async handleError(error: unknown): Promise<void> {
    if (this.isStopped) return;
    if (isRelistRequired(error)) this.resourceVersion = undefined;
    else this.options.log?.warn({ resource: this.type.plural, cause: (error as Error).message }, 'watch interrupted');
    await this.backOff();
  }

  private async backOff(): Promise<void> {
    const delayMs = Math.min(FIRST_RETRY_DELAY_MS * 2 ** this.failureCount++, MAX_RETRY_DELAY_MS);
    await sleep(delayMs * (0.5 + Math.random() / 2), undefined, { signal: this.stopController.signal }).catch(() => {});
  }

  private async listObjects(): Promise<void> {
    const staleKeys = new Set(this.versionsByKey.keys());
    let resourceVersion: string | undefined;
    for await (const page of listPages(this.client, this.type, this.query)) {
      if (this.isStopped) return;
      resourceVersion = page.metadata.resourceVersion;
      for (const object of page.items) {
        staleKeys.delete(getCacheKey(object));
        this.reportChange(object);
      }
    }
    for (const key of staleKeys) this.reportRemoval(key);
    this.resourceVersion = resourceVersion;
  }

  private async watchObjects(resourceVersion: string): Promise<void> {
    const { timeoutSeconds = 30 } = this.options;
    const path = buildQueryPath(this.type, this.query, {
      watch: 'true',
      allowWatchBookmarks: 'true',
      timeoutSeconds: String(timeoutSeconds),
      resourceVersion,
    });
    const startedAtMs = Date.now();
    let partialLine = '';
    for await (const chunk of await this.client.openStream(path, timeoutSeconds * 1500, this.stopController.signal)) {
      const lines = (chunk as string).split('\n');
      lines[0] = partialLine + lines[0];
      partialLine = lines.pop() ?? '';
      for (const line of lines) this.handleEvent(line);
    }
    if (Date.now() - startedAtMs < MIN_HEALTHY_WATCH_MS) await this.backOff();
    else this.failureCount = 0;
  }

  private handleEvent(line: string): void {
    const event = this.parseEvent(line);
    if (event.type === 'ERROR') throw new ClusterError(event.object.code, event.object.reason, event.object.message);
    const object = normalizeObject(this.type, event.object);
    if (event.type === 'DELETED') this.reportRemoval(getCacheKey(object), object);
    else if (event.type !== 'BOOKMARK') this.reportChange(object);
    this.resourceVersion = object.metadata.resourceVersion;
    this.failureCount = 0;
  }

  private parseEvent(line: string): WatchEvent<T> {
    try {
      return parseExactJson<WatchEvent<T>>(line);
    } catch {
      // The event is lost, so a relist is required.
      this.resourceVersion = undefined;
      throw new Error('the server sent an event that is not JSON');
    }
  }

  private reportChange(object: T): void {
    const key = getCacheKey(object);
    const { uid = '', resourceVersion = '' } = object.metadata;
    const previousVersion = this.versionsByKey.get(key);
    if (previousVersion && previousVersion.uid !== uid) this.reportRemoval(key);
    else if (previousVersion?.resourceVersion === resourceVersion) return;
    this.versionsByKey.set(key, { uid, resourceVersion });
    this.notifyWatcher(key, () => this.watcher.onChange(object));
  }

  private reportRemoval(key: string, lastObject?: T): void {
    const previousVersion = this.versionsByKey.get(key);
    if (!previousVersion) return;
    this.versionsByKey.delete(key);
    const [namespace = '', name = ''] = key.split('/');
    this.notifyWatcher(key, () => this.watcher.onRemove({ namespace, name, uid: previousVersion.uid }, lastObject));
  }

  private notifyWatcher(key: string, callHandler: () => void): void {
    if (this.isStopped) return;
    try {
      callHandler();
    } catch (err) {
      this.options.log?.warn(
        { resource: this.type.plural, object: key, err },
        'the watch event handler threw an error',
      );
    }
  }
}
