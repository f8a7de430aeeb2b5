// Reads the limit of each lock from the controller config, the namespace labels and the semaphore ConfigMaps.
import type { Logger } from 'pino';
import { type Cluster, hasStatusCode, type ObjectKey, type Watch } from '../../api/cluster.ts';
import type { ControllerConfig } from '../../api/config.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { ConfigMap } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { LABEL } from '../../api/labels.ts';
import { CONFIG_MAPS, NAMESPACES } from '../../api/resources.ts';
import { formatLockKey, type Lock } from '../../locks/lock.ts';
import type { LimitResult, LimitSource, LockRef } from '../../locks/protocol.ts';

/** In the controller's namespace. It replaces Argo's table of limits, with keys of the form `NAMESPACE.KEY`. */
export const DATABASE_LIMITS_CONFIG_MAP = 'tiphys-semaphores';
const DATABASE_LOCK_PATTERN = /^\w+ [^/]*\/Database\//;
const UNLIMITED = Number.MAX_SAFE_INTEGER;
const LIMIT_PATTERN = /^\s*\+?\d{1,15}\s*$/;
const CONFIG_POLL_INTERVAL_MS = 500;

export interface LimitOptions {
  cluster: Cluster;
  getConfig: () => ControllerConfig;
  controllerNamespace: string;
  watchedNamespace?: string;
  log: Logger;
}

function formatObjectKey({ namespace, name }: ObjectKey): string {
  return `${namespace}/${name}`;
}

export class LockLimits {
  /** Incremented whenever a parallelism limit may have changed. */
  private version = 0;
  private lastConfig: ControllerConfig;
  private readonly limitsByNamespace = new Map<string, number>();
  private readonly configMapWatches = new Map<string, Watch>();
  private readonly pendingReads = new Map<string, Promise<ConfigMap | undefined>>();
  private namespaceWatch?: Watch;
  private timer?: NodeJS.Timeout;
  private readonly options: LimitOptions;
  private readonly onChange: () => void;

  constructor(options: LimitOptions, onChange: () => void) {
    this.options = options;
    this.onChange = onChange;
    this.lastConfig = options.getConfig();
  }

  async start(): Promise<void> {
    const { cluster, watchedNamespace, log } = this.options;
    this.timer = setInterval(() => this.getParallelismVersion(), CONFIG_POLL_INTERVAL_MS);
    const labelSelector = LABEL.parallelismLimit;
    const query = { name: watchedNamespace, labelSelector };
    this.namespaceWatch = cluster.watch(NAMESPACES, query, {
      onChange: ({ metadata }) => this.setNamespaceLimit(metadata.name ?? '', metadata.labels?.[labelSelector]),
      onRemove: ({ name }) => this.setNamespaceLimit(name, undefined),
    });
    await this.namespaceWatch.synced.catch((error) =>
      log.info({ cause: getErrorMessage(error) }, `cannot watch namespaces; ignoring the label ${labelSelector}`),
    );
  }

  stop(): void {
    clearInterval(this.timer);
    this.namespaceWatch?.stop();
    this.watchSources([]);
  }

  getParallelismVersion(): number {
    const config = this.options.getConfig();
    if (config !== this.lastConfig) {
      this.lastConfig = config;
      this.version++;
      this.onChange();
    }
    return this.version;
  }

  hasParallelismLimit(namespace: string): boolean {
    return Math.min(this.getParallelismLimit(undefined), this.getParallelismLimit(namespace)) < UNLIMITED;
  }

  resolveLock(lock: Lock): LockRef {
    if (lock.kind === 'mutex') return { lock: formatLockKey(lock), source: { kind: 'mutex' } };
    const key = lock.name.replace('/Database/', '.');
    const namespace = this.options.controllerNamespace;
    const location = lock.limitFrom ?? { namespace, name: DATABASE_LIMITS_CONFIG_MAP, key };
    return { lock: formatLockKey(lock), source: { kind: 'configMap', ...location } };
  }

  /** @throws ClusterError if the API request fails transiently. */
  async readLimit({ lock, source }: LockRef): Promise<LimitResult> {
    const { postgresql, mysql } = this.options.getConfig().synchronization ?? {};
    if ((postgresql || mysql) && DATABASE_LOCK_PATTERN.test(lock)) {
      const error =
        `cannot acquire ${lock}: the controller's "synchronization" setting names a lock database, and Tiphys does not ` +
        'share locks through it. Remove that setting to keep database locks within this installation';
      return { lock, source, error };
    }
    if (source.kind === 'mutex') return { lock, source, size: 1 };
    if (source.kind === 'parallelism') return { lock, source, size: this.getParallelismLimit(source.namespace) };
    const result = await this.readConfigMapLimit(source).catch((error) => {
      if (!hasStatusCode(error, 400, 403)) throw error;
      return getErrorMessage(error);
    });
    if (typeof result === 'number') return { lock, source, size: result };
    const error = `cannot get the limit of ${lock} from ConfigMap ${formatObjectKey(source)}: ${result}`;
    return { lock, source, error };
  }

  isWatched(source: LimitSource): boolean {
    return source.kind !== 'configMap' || this.configMapWatches.has(formatObjectKey(source));
  }

  /** Watches the ConfigMaps of `sources`, and stops all other ConfigMap watches. */
  watchSources(sources: LimitSource[]): void {
    const { cluster, log } = this.options;
    const configMaps = sources.filter((source) => source.kind === 'configMap');
    const desiredSources = new Map(configMaps.map((source) => [formatObjectKey(source), source]));
    for (const [id, watch] of this.configMapWatches) {
      if (desiredSources.has(id)) continue;
      watch.stop();
      this.configMapWatches.delete(id);
    }
    for (const [id, { namespace, name }] of desiredSources) {
      if (this.configMapWatches.has(id)) continue;
      const watch = cluster.watch(CONFIG_MAPS, { namespace, name }, { onChange: this.onChange, onRemove(): void {} });
      this.configMapWatches.set(id, watch);
      watch.synced.catch((error) => log.warn({ configMap: id, cause: getErrorMessage(error) }, 'cannot watch a limit'));
    }
  }

  /** Returns the limit, or the reason why there is none. Concurrent reads of a ConfigMap share one request. */
  private async readConfigMapLimit(source: ObjectKey & { key: string }): Promise<number | string> {
    const id = formatObjectKey(source);
    const configMap = await this.pendingReads.getOrInsertComputed(id, () =>
      this.options.cluster.get(CONFIG_MAPS, source).finally(() => this.pendingReads.delete(id)),
    );
    if (!configMap) return `configmaps "${source.name}" not found`;
    const text = getOwnValue(configMap.data, source.key);
    if (text === undefined) return `it has no key '${source.key}'`;
    // The value is not quoted, because the workflow's author may lack permission to read it.
    return LIMIT_PATTERN.test(text) ? Number(text) : `the value of '${source.key}' must be a non-negative integer`;
  }

  private getParallelismLimit(namespace: string | undefined): number {
    const { parallelism, namespaceParallelism } = this.options.getConfig();
    if (namespace === undefined) return parallelism || UNLIMITED;
    return (this.limitsByNamespace.get(namespace) ?? namespaceParallelism) || UNLIMITED;
  }

  private setNamespaceLimit(namespace: string, text: string | undefined): void {
    this.limitsByNamespace.delete(namespace);
    if (LIMIT_PATTERN.test(text ?? '')) this.limitsByNamespace.set(namespace, Number(text));
    else if (text !== undefined)
      this.options.log.warn({ namespace, label: LABEL.parallelismLimit }, 'the label must be a non-negative integer');
    this.version++;
    this.onChange();
  }
}
