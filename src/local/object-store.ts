// Implements the `Cluster` port in process, with the semantics of Kubernetes' API server and garbage collector.
import { randomInt, randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  type Cluster,
  ClusterError,
  type CreateOptions,
  type DeleteOptions,
  type KubeObject,
  type ObjectKey,
  type Query,
  type ResourceType,
  type Watch,
  type Watcher,
} from '../api/cluster.ts';
import type { ObjectMeta, Pod, Secret } from '../api/index.ts';
import { applyMergePatch } from '../api/json/merge-patch.ts';
import { matchesSelector } from '../api/metadata/label-selector.ts';
import { formatTimestamp } from '../api/status/timestamp.ts';
import { hasFinalPhase } from '../pod/containers.ts';
import { DEFAULT_GRACE_SECONDS } from '../pod/layout.ts';
import { ObjectFiles, type StoredResource } from './object-files.ts';

const NAME_PATTERN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const MAX_NAME_LENGTH = 253;
const MAX_PREFIX_LENGTH = 58;
const SUFFIX_ALPHABET = 'bcdfghjklmnpqrstvwxz2456789';
const SUFFIX_LENGTH = 5;

interface Subscription {
  type: ResourceType;
  query: Query;
  watcher: Watcher<KubeObject>;
}

function buildStoreKey(type: ResourceType, { namespace, name }: Partial<ObjectKey>): string {
  return `${type.plural}/${type.namespaced ? namespace : ''}/${name}`;
}

function matchesQuery({ type, query }: Omit<Subscription, 'watcher'>, resource: StoredResource): boolean {
  const { namespace, name, labels } = resource.object.metadata;
  return (
    resource.type.plural === type.plural &&
    (!type.namespaced || !query.namespace || query.namespace === namespace) &&
    (!query.name || query.name === name) &&
    matchesSelector(query.labelSelector ?? '', labels)
  );
}

/** Drops `undefined` values, as an API request would. */
function cloneAsJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** A running pod is removed only after its kubelet has stopped it. */
function getGracePeriodSeconds({ type, object }: StoredResource, requestedSeconds?: number): number {
  const pod = object as Pod;
  if (type.kind !== 'Pod' || !pod.spec?.nodeName || hasFinalPhase(pod)) return 0;
  return requestedSeconds ?? pod.spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
}

function applyDefaults(kind: string, object: KubeObject): object {
  if (kind === 'Pod') return { status: { phase: 'Pending' }, ...object };
  if (kind !== 'Secret') return object;
  const { stringData = {}, ...secret } = object as Secret;
  const encodedEntries = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
  return { ...secret, data: { ...secret.data, ...Object.fromEntries(encodedEntries) } };
}

export class ObjectStore implements Cluster {
  readonly #objects = new Map<string, StoredResource>();
  readonly #uids = new Set<string>();
  /** Store keys, by owner UID. */
  readonly #dependents = new Map<string, Set<string>>();
  readonly #subscriptions = new Set<Subscription>();
  readonly #files?: ObjectFiles;
  #resourceVersion = 0;

  /** Loads and persists the objects in `directory`. If it is undefined, objects are only in memory. */
  constructor(directory?: string, onDiskFull?: () => void) {
    this.#files = directory === undefined ? undefined : new ObjectFiles(directory, onDiskFull);
    for (const resource of this.#files?.readObjects() ?? []) {
      this.#resourceVersion = Math.max(this.#resourceVersion, Number(resource.object.metadata.resourceVersion));
      this.#indexObject(resource);
    }
  }

  async get<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey): Promise<T | undefined> {
    return structuredClone(this.#objects.get(buildStoreKey(type, key))?.object as T | undefined);
  }

  async list<T extends KubeObject>(type: ResourceType<T>, query: Query): Promise<T[]> {
    return this.#selectObjects(type, query).map(({ object }) => structuredClone(object as T));
  }

  async forEach<T extends KubeObject>(
    type: ResourceType<T>,
    query: Query,
    onObject: (object: T) => void,
  ): Promise<void> {
    for (const { object } of this.#selectObjects(type, query)) onObject(structuredClone(object as T));
  }

  async create<T extends KubeObject>(type: ResourceType<T>, object: T, options?: CreateOptions): Promise<ObjectMeta> {
    const namespace = type.namespaced ? (object.metadata.namespace ?? 'default') : undefined;
    const name = object.metadata.name || this.#generateName(type, namespace, object.metadata.generateName);
    if (name.length > MAX_NAME_LENGTH || !NAME_PATTERN.test(name)) {
      const rule = 'must be a lowercase RFC 1123 subdomain';
      throw new ClusterError(422, 'Invalid', `${type.kind} "${name}" is invalid: metadata.name ${rule}`);
    }
    if (this.#objects.has(buildStoreKey(type, { namespace, name }))) {
      throw new ClusterError(409, 'AlreadyExists', `${type.plural} "${name}" already exists`);
    }
    const creationTimestamp = formatTimestamp(Date.now());
    const metadata = { ...object.metadata, namespace, name, uid: randomUUID(), creationTimestamp };
    if (options?.dryRun) return metadata;
    const { apiVersion, kind } = type;
    const newObject = cloneAsJson({ ...applyDefaults(kind, object), apiVersion, kind, metadata });
    return this.#flushObject(this.#writeObject(type, newObject));
  }

  /** A local run has no admission. */
  async preview<T extends KubeObject>(_type: ResourceType<T>, object: T): Promise<T> {
    return object;
  }

  async patch<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey, patch: object): Promise<ObjectMeta> {
    const storedObject = this.#objects.get(buildStoreKey(type, key))?.object;
    if (!storedObject) throw new ClusterError(404, 'NotFound', `${type.plural} "${key.name}" not found`);
    const patchedObject = applyMergePatch(storedObject, cloneAsJson(patch));
    const { namespace, name, uid, resourceVersion } = storedObject.metadata;
    if (patchedObject.metadata.uid !== uid || patchedObject.metadata.resourceVersion !== resourceVersion) {
      throw new ClusterError(409, 'Conflict', `${type.plural} "${name}" has been modified or recreated`);
    }
    if (patchedObject.metadata.name !== name || patchedObject.metadata.namespace !== namespace) {
      throw new ClusterError(422, 'Invalid', `${type.kind} "${name}" is invalid: its name and namespace are immutable`);
    }
    const isUnchanged = isDeepStrictEqual(patchedObject, storedObject);
    return this.#flushObject(
      isUnchanged ? structuredClone(storedObject.metadata) : this.#writeObject(type, patchedObject),
    );
  }

  async delete<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey, options?: DeleteOptions): Promise<void> {
    const resource = this.#objects.get(buildStoreKey(type, key));
    if (resource && (!options?.uid || options.uid === resource.object.metadata.uid)) {
      this.#beginDeletion(resource, options?.gracePeriodSeconds);
    }
    await this.#files?.flush();
  }

  /** A change is visible immediately, and durable when the call that made it resolves. This awaits all changes. */
  async flush(): Promise<void> {
    await this.#files?.flush();
  }

  watch<T extends KubeObject>(type: ResourceType<T>, query: Query, watcher: Watcher<T>): Watch {
    const subscription: Subscription = { type, query, watcher };
    for (const { object } of this.#selectObjects(type, query)) {
      this.#queueEvent(subscription, () => watcher.onChange(structuredClone(object as T)));
    }
    this.#subscriptions.add(subscription);
    return {
      synced: new Promise((resolve) => queueMicrotask(resolve)),
      stop: (): void => void this.#subscriptions.delete(subscription),
    };
  }

  #flushObject(metadata: ObjectMeta): ObjectMeta | Promise<ObjectMeta> {
    return this.#files?.flush().then(() => metadata) ?? metadata;
  }

  #selectObjects(type: ResourceType, query: Query): StoredResource[] {
    return [...this.#objects.values()].filter((resource) => matchesQuery({ type, query }, resource));
  }

  #generateName(type: ResourceType, namespace: string | undefined, prefix: string | undefined): string {
    if (!prefix) throw new ClusterError(422, 'Invalid', `${type.kind} is invalid: name or generateName is required`);
    for (;;) {
      const suffix = Array.from({ length: SUFFIX_LENGTH }, () => SUFFIX_ALPHABET[randomInt(SUFFIX_ALPHABET.length)]);
      const name = prefix.slice(0, MAX_PREFIX_LENGTH) + suffix.join('');
      if (!this.#objects.has(buildStoreKey(type, { namespace, name }))) return name;
    }
  }

  #beginDeletion(resource: StoredResource, requestedSeconds?: number): void {
    const { deletionGracePeriodSeconds = Infinity } = resource.object.metadata;
    const graceSeconds = getGracePeriodSeconds(resource, requestedSeconds);
    if (graceSeconds >= deletionGracePeriodSeconds) return;
    const requestedAtMs = resource.object.metadata.deletionTimestamp
      ? Date.parse(resource.object.metadata.deletionTimestamp) - deletionGracePeriodSeconds * 1000
      : Date.now();
    const deletionTimestamp = formatTimestamp(requestedAtMs + graceSeconds * 1000);
    const metadata = { ...resource.object.metadata, deletionTimestamp, deletionGracePeriodSeconds: graceSeconds };
    this.#writeObject(resource.type, { ...resource.object, metadata });
  }

  /** Stored objects are immutable, so a queued event can reference one. */
  #writeObject(type: ResourceType, object: KubeObject): ObjectMeta {
    const metadata = { ...object.metadata, resourceVersion: String(++this.#resourceVersion) };
    const resource = { type, object: { ...object, metadata } };
    const oldResource = this.#objects.get(buildStoreKey(type, metadata));
    const isDeleted = metadata.deletionGracePeriodSeconds === 0 && !metadata.finalizers?.length;
    this.#files?.queueChange(resource, isDeleted);
    this.#notifyWatchers(oldResource, resource, isDeleted);
    if (isDeleted) this.#removeObject(resource);
    else this.#indexObject(resource);
    return structuredClone(metadata);
  }

  #indexObject(resource: StoredResource): void {
    const { metadata } = resource.object;
    const storeKey = buildStoreKey(resource.type, metadata);
    this.#objects.set(storeKey, resource);
    this.#uids.add(metadata.uid ?? '');
    for (const { uid } of metadata.ownerReferences ?? []) this.#dependents.getOrInsert(uid, new Set()).add(storeKey);
  }

  #removeObject({ type, object: { metadata } }: StoredResource): void {
    const uid = metadata.uid ?? '';
    this.#objects.delete(buildStoreKey(type, metadata));
    this.#uids.delete(uid);
    for (const storeKey of this.#dependents.get(uid) ?? []) {
      const dependent = this.#objects.get(storeKey);
      const owners = dependent?.object.metadata.ownerReferences?.map((owner) => owner.uid) ?? [];
      if (dependent && owners.includes(uid) && !owners.some((owner) => this.#uids.has(owner))) {
        this.#beginDeletion(dependent);
      }
    }
    this.#dependents.delete(uid);
  }

  #notifyWatchers(oldResource: StoredResource | undefined, resource: StoredResource, isDeleted: boolean): void {
    const { object } = resource;
    const { namespace = '', name = '', uid = '' } = object.metadata;
    for (const subscription of this.#subscriptions) {
      const { watcher } = subscription;
      if (!isDeleted && matchesQuery(subscription, resource)) {
        this.#queueEvent(subscription, () => watcher.onChange(structuredClone(object)));
      } else if (oldResource && matchesQuery(subscription, oldResource)) {
        this.#queueEvent(subscription, () => watcher.onRemove({ namespace, name, uid }, structuredClone(object)));
      }
    }
  }

  /** Events are delivered in order, and never synchronously from the call that caused them. */
  #queueEvent(subscription: Subscription, emitEvent: () => void): void {
    queueMicrotask(() => {
      if (this.#subscriptions.has(subscription)) emitEvent();
    });
  }
}
