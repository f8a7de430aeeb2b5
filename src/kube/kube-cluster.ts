import {
  type Cluster,
  ClusterError,
  type CreateOptions,
  type DeleteOptions,
  hasStatusCode,
  type KubeObject,
  type ObjectKey,
  type Query,
  type ResourceType,
  type Watch,
  type Watcher,
} from '../api/cluster.ts';
import type { ObjectMeta } from '../api/index.ts';
import type { ApiClient, ApiRequest } from './api-client.ts';
import { listPages, normalizeObject } from './listing.ts';
import { buildCollectionPath, buildObjectPath } from './paths.ts';
import { ListWatch, type WatchOptions } from './watch.ts';

const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';

/** One tenant's pod creations must not delay another tenant's, nor its own status writes and pod deletions. */
function buildQueueKey(verb: keyof Cluster, type: ResourceType, namespace = ''): string {
  return `${verb} ${namespace}/${type.plural}`;
}

/** The Cluster port over a Kubernetes API server. */
export class KubeCluster implements Cluster {
  private readonly client: ApiClient;
  private readonly watchOptions: WatchOptions;

  constructor(client: ApiClient, watchOptions: WatchOptions = {}) {
    this.client = client;
    this.watchOptions = watchOptions;
  }

  async get<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey): Promise<T | undefined> {
    try {
      const queueKey = buildQueueKey('get', type, key.namespace);
      const object = await this.client.requestJson<T>({ method: 'GET', path: buildObjectPath(type, key), queueKey });
      return normalizeObject(type, object);
    } catch (error) {
      if (hasStatusCode(error, 404)) return undefined;
      throw error;
    }
  }

  async list<T extends KubeObject>(type: ResourceType<T>, query: Query): Promise<T[]> {
    const objects: T[] = [];
    await this.forEach(type, query, (object) => objects.push(object));
    return objects;
  }

  async forEach<T extends KubeObject>(
    type: ResourceType<T>,
    query: Query,
    onObject: (object: T) => void,
  ): Promise<void> {
    for await (const page of listPages(this.client, type, query)) for (const object of page.items) onObject(object);
  }

  async create<T extends KubeObject>(type: ResourceType<T>, object: T, options?: CreateOptions): Promise<ObjectMeta> {
    const { namespace, name } = object.metadata;
    return this.writeObject(type, {
      method: 'POST',
      path: buildCollectionPath(type, namespace) + (options?.dryRun ? '?dryRun=All' : ''),
      body: { apiVersion: type.apiVersion, kind: type.kind, ...object },
      // Retrying a named object fails with AlreadyExists, but retrying a generated name would create a duplicate.
      isIdempotent: Boolean(name) && options?.sendDeadlineMs === undefined,
      sendDeadlineMs: options?.sendDeadlineMs,
      queueKey: buildQueueKey('create', type, namespace),
    });
  }

  preview<T extends KubeObject>(type: ResourceType<T>, object: T): Promise<T> {
    const { namespace } = object.metadata;
    return this.client.requestJson<T>({
      method: 'POST',
      path: `${buildCollectionPath(type, namespace)}?dryRun=All`,
      body: { apiVersion: type.apiVersion, kind: type.kind, ...object },
      isIdempotent: true,
      queueKey: buildQueueKey('preview', type, namespace),
    });
  }

  async patch<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey, patch: object): Promise<ObjectMeta> {
    try {
      return await this.writeObject(type, {
        method: 'PATCH',
        path: buildObjectPath(type, key),
        body: patch,
        contentType: 'application/merge-patch+json',
        queueKey: buildQueueKey('patch', type, key.namespace),
      });
    } catch (error) {
      // The server reports a UID mismatch as a change to an immutable field. Callers expect a failed precondition.
      const { message } = error as Error;
      const isUidMismatch = hasStatusCode(error, 422) && message.includes('metadata.uid: Invalid value');
      throw isUidMismatch ? new ClusterError(409, 'Conflict', message) : error;
    }
  }

  async delete<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey, options?: DeleteOptions): Promise<void> {
    const { uid, gracePeriodSeconds } = options ?? {};
    try {
      await this.client.requestText({
        method: 'DELETE',
        path: buildObjectPath(type, key),
        body: { propagationPolicy: 'Background', gracePeriodSeconds, ...(uid && { preconditions: { uid } }) },
        accept: METADATA_ONLY,
        queueKey: buildQueueKey('delete', type, key.namespace),
      });
    } catch (error) {
      const isAlreadyDeleted = hasStatusCode(error, 404) || (uid !== undefined && hasStatusCode(error, 409));
      if (!isAlreadyDeleted) throw error;
    }
  }

  watch<T extends KubeObject>(type: ResourceType<T>, query: Query, watcher: Watcher<T>): Watch {
    return new ListWatch(this.client, type, query, watcher, this.watchOptions);
  }

  private async writeObject(type: ResourceType, request: ApiRequest): Promise<ObjectMeta> {
    return normalizeObject(type, await this.client.requestJson<KubeObject>({ ...request, accept: METADATA_ONLY }))
      .metadata;
  }
}
