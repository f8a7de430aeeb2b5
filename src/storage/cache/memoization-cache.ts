// Stores memoized outputs in ConfigMaps of the controller's namespace: one per workflow namespace, or a shared one.
import { hash } from 'node:crypto';
import { type Cluster, hasStatusCode, isAlreadyExists, type ObjectKey } from '../../api/cluster.ts';
import { UserError } from '../../api/errors.ts';
import type { ConfigMap, Outputs } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { LABEL, NAMESPACE_LABEL } from '../../api/labels.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { buildWritePatch, CACHE_TYPE, type CacheEntry, parseEntry } from './entries.ts';

/** A wildcard in `sharedCaches`. */
export const ALL_CACHES = '*';
const KEY_PATTERN = /^[a-zA-Z0-9][-a-zA-Z0-9]*$/;
/** With a namespace and a hash, a ConfigMap's name stays within 253 characters. */
const MAX_NAME_PREFIX_LENGTH = 170;
const MAX_WRITE_ATTEMPTS = 5;

export interface MemoizationCacheOptions {
  cluster: Cluster;
  controllerNamespace: string;
  /** The caches that every namespace reads and writes. Each is stored in the ConfigMap of the same name. */
  sharedCaches: readonly string[];
  onHit(configMapName: string, key: string): void;
}

/** A workflow's namespace and its `memoize.cache.configMap.name`. */
export type CacheRef = ObjectKey;

interface CacheLocation extends ObjectKey {
  /** The value of NAMESPACE_LABEL. */
  ownerNamespace?: string;
}

export class MemoizationCache {
  private readonly options: MemoizationCacheOptions;

  constructor(options: MemoizationCacheOptions) {
    this.options = options;
  }

  async read(cache: CacheRef, key: string, maxAgeMs: number = Infinity): Promise<{ hit: boolean; outputs?: Outputs }> {
    const location = this.locateCache(cache);
    const entry = parseEntry(getOwnValue((await this.getConfigMap(location, key))?.data, key));
    if (!entry || !(Date.now() - Date.parse(entry.creationTimestamp) <= maxAgeMs)) return { hit: false };
    this.options.onHit(location.name, key);
    return { hit: true, outputs: entry.outputs ?? undefined };
  }

  async write(cache: CacheRef, key: string, nodeID: string, outputs: Outputs | undefined): Promise<void> {
    const timestamp = formatTimestamp(Date.now());
    const entry: CacheEntry = {
      nodeID,
      outputs: outputs ?? null,
      creationTimestamp: timestamp,
      lastHitTimestamp: timestamp,
    };
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.writeEntry(this.locateCache(cache), key, JSON.stringify(entry));
      } catch (error) {
        // Since it was read, the ConfigMap may have been created, collected or filled.
        if (attempt === MAX_WRITE_ATTEMPTS || !(isAlreadyExists(error) || hasStatusCode(error, 404, 422))) throw error;
      }
    }
  }

  private locateCache({ namespace, name }: CacheRef): CacheLocation {
    const { controllerNamespace, sharedCaches } = this.options;
    if (sharedCaches.includes(name) || sharedCaches.includes(ALL_CACHES))
      return { namespace: controllerNamespace, name };
    const prefix = name.slice(0, MAX_NAME_PREFIX_LENGTH).replace(/[.-]+$/, '');
    const suffix = hash('sha256', `${namespace}/${name}`).slice(0, 10);
    return { namespace: controllerNamespace, name: `${prefix}.${namespace}.${suffix}`, ownerNamespace: namespace };
  }

  /** The label checks prevent a workflow from accessing the controller's ConfigMap or another namespace's cache. */
  private async getConfigMap(location: CacheLocation, key: string): Promise<ConfigMap | undefined> {
    if (!KEY_PATTERN.test(key)) throw new UserError(`invalid cache key: ${key}`);
    const configMap = await this.options.cluster.get(CONFIG_MAPS, location);
    if (!configMap) return undefined;
    const { labels = {} } = configMap.metadata;
    if (labels[LABEL.configMapType] !== CACHE_TYPE)
      throw new UserError(`ConfigMap ${location.name} lacks the cache label ${LABEL.configMapType}=${CACHE_TYPE}`);
    if (labels[NAMESPACE_LABEL] !== location.ownerNamespace)
      throw new UserError(`ConfigMap ${location.name} is another cache: its label ${NAMESPACE_LABEL} does not match`);
    return configMap;
  }

  private async writeEntry(location: CacheLocation, key: string, text: string): Promise<void> {
    const { cluster } = this.options;
    const configMap = await this.getConfigMap(location, key);
    const data = buildWritePatch(configMap?.data, key, text);
    if (configMap) {
      await cluster.patch(CONFIG_MAPS, location, { data });
      return;
    }
    const { namespace, name, ownerNamespace } = location;
    const labels = { [LABEL.configMapType]: CACHE_TYPE, ...(ownerNamespace && { [NAMESPACE_LABEL]: ownerNamespace }) };
    const metadata = { namespace, name, labels };
    await cluster.create(CONFIG_MAPS, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [key]: text } });
  }
}
