// Resolves a workflow's artifact repository from its `artifactRepositoryRef`, its namespace's ConfigMap or the config.
import { LRUCache } from 'lru-cache';
import type { Watch } from '../../api/cluster.ts';
import { getErrorMessage, isRetryableError } from '../../api/errors.ts';
import type {
  ArtifactRepository,
  ArtifactRepositoryRef,
  ArtifactRepositoryRefStatus,
  ConfigMap,
} from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { ANNOTATION } from '../../api/labels.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';
import { artifactRepository } from '../../api/schema/artifacts.ts';
import { parseYaml } from '../../api/yaml/parse.ts';
import type { ControllerServices } from '../shared/services.ts';

const DEFAULT_CONFIG_MAP = 'artifact-repositories';
const MAX_CACHE_ENTRIES = 1000;
const LOOKUP_CACHE_OPTIONS = { max: MAX_CACHE_ENTRIES, ttl: 2000 };

export type Resolution =
  { ok: true; status: ArtifactRepositoryRefStatus; repository?: ArtifactRepository } | { ok: false; message: string };

export class ArtifactRepositories {
  private readonly configMapsByNamespace = new Map<string, ConfigMap>();
  /** This watch may lag behind the Workflow watch, so a miss is confirmed by a request. A burst shares one request. */
  private readonly lookups = new LRUCache<string, Promise<ConfigMap | undefined>>(LOOKUP_CACHE_OPTIONS);
  private readonly parsedRepositories = new LRUCache<string, ArtifactRepository>({ max: MAX_CACHE_ENTRIES });
  private watch?: Watch;
  private readonly services: ControllerServices;

  constructor(services: ControllerServices) {
    this.services = services;
  }

  /** `resolve` can be called before the watch has synced. */
  start(): void {
    const query = { namespace: this.services.watchedNamespace, name: DEFAULT_CONFIG_MAP };
    this.watch = this.services.cluster.watch(CONFIG_MAPS, query, {
      onChange: (configMap: ConfigMap): void => {
        this.configMapsByNamespace.set(configMap.metadata.namespace ?? '', configMap);
      },
      onRemove: ({ namespace }: { namespace: string }): void => {
        this.configMapsByNamespace.delete(namespace);
        this.lookups.delete(namespace);
      },
    });
  }

  stop(): void {
    this.watch?.stop();
  }

  /** @throws ClusterError if the API server is unavailable, which must not fail the workflow. */
  async resolve(namespace: string, ref: ArtifactRepositoryRef | undefined): Promise<Resolution> {
    for (const candidate of new Set(ref ? [namespace, this.services.controllerNamespace] : [namespace])) {
      const resolution = await this.findRepository(candidate, ref);
      if (resolution) return resolution;
    }
    if (ref)
      return buildFailure(`failed to find any artifact repository for artifact repository ref "${formatRef(ref)}"`);
    const repository = this.services.getConfig().artifactRepository;
    return { ok: true, status: { default: true, artifactRepository: repository ?? {} }, repository };
  }

  private async findRepository(namespace: string, ref?: ArtifactRepositoryRef): Promise<Resolution | undefined> {
    const name = ref?.configMap || DEFAULT_CONFIG_MAP;
    try {
      // An unresolved `ref` fails the workflow, so a miss in the watch cache, which may be stale, is never final.
      const cachedConfigMap = name === DEFAULT_CONFIG_MAP ? this.configMapsByNamespace.get(namespace) : undefined;
      const fetchConfigMap = (): Promise<ConfigMap | undefined> =>
        ref ? this.services.cluster.get(CONFIG_MAPS, { namespace, name }) : this.fetchDefaultConfigMap(namespace);
      const entry = findEntry(cachedConfigMap, ref) ?? findEntry(await fetchConfigMap(), ref);
      if (entry === undefined) return undefined;
      const repository = this.parseRepository(entry.text);
      const status = { configMap: name, key: entry.key, namespace, artifactRepository: repository };
      return { ok: true, status, repository };
    } catch (error) {
      if (isRetryableError(error)) throw error;
      const qualifiedRef = `${namespace}/${formatRef({ ...ref, configMap: name })}`;
      const cause = getErrorMessage(error);
      return buildFailure(`error getting config map for artifact repository ref "${qualifiedRef}": ${cause}`);
    }
  }

  private fetchDefaultConfigMap(namespace: string): Promise<ConfigMap | undefined> {
    const cachedRequest = this.lookups.get(namespace);
    if (cachedRequest) return cachedRequest;
    const request = this.services.cluster.get(CONFIG_MAPS, { namespace, name: DEFAULT_CONFIG_MAP });
    this.lookups.set(namespace, request);
    request.catch(() => this.lookups.delete(namespace));
    return request;
  }

  private parseRepository(text: string): ArtifactRepository {
    const cachedRepository = this.parsedRepositories.get(text);
    if (cachedRepository) return cachedRepository;
    const result = artifactRepository.safeParse(parseYaml(text) ?? {});
    if (!result.success) {
      throw new Error(result.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; '));
    }
    this.parsedRepositories.set(text, result.data);
    return result.data;
  }
}

function findEntry(configMap?: ConfigMap, ref?: ArtifactRepositoryRef): { key: string; text: string } | undefined {
  const key = ref?.key || configMap?.metadata.annotations?.[ANNOTATION.defaultArtifactRepository] || '';
  const text = getOwnValue(configMap?.data, key);
  return text === undefined ? undefined : { key, text };
}

function formatRef({ configMap = '', key = '' }: ArtifactRepositoryRef): string {
  return `${configMap}#${key}`;
}

function buildFailure(cause: string): Resolution {
  return { ok: false, message: `failed to resolve artifact repository: ${cause}` };
}
