// The port through which Tiphys accesses objects: the Kubernetes API server, or a local run's directory.
import type { ObjectMeta } from './index.ts';

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

export interface ResourceType<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Never set: it ties the descriptor to the type of its objects. */
  readonly objectType?: T;
}

/** `namespace` is ignored for cluster-scoped types. */
export interface ObjectKey {
  namespace: string;
  name: string;
}

export interface Query {
  /** Every namespace when absent. */
  namespace?: string;
  labelSelector?: string;
  name?: string;
  /** Allows a list to omit every field but `metadata`. */
  isMetadataOnly?: boolean;
}

export interface CreateOptions {
  /** Runs validation and admission, but does not store the object. */
  dryRun?: boolean;
  /** The request fails if it cannot be sent by this time, and is not retried if its outcome is unknown. */
  sendDeadlineMs?: number;
}

export interface DeleteOptions {
  /** A precondition: the object is deleted only if it has this UID. */
  uid?: string;
  gracePeriodSeconds?: number;
}

export interface Watcher<T> {
  /** The object is new or differs from the last reported version. */
  onChange(object: T): void;
  /** The object was deleted, or no longer matches. `lastObject` is absent if the watch missed the deletion event. */
  onRemove(identity: ObjectKey & { uid: string }, lastObject?: T): void;
}

export interface Watch {
  /** Resolves once every object that existed at the start has been reported. */
  synced: Promise<void>;
  stop(): void;
}

export interface Cluster {
  get<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey): Promise<T | undefined>;
  list<T extends KubeObject>(type: ResourceType<T>, query: Query): Promise<T[]>;
  /** Streams a list that may not fit in memory: `onObject` is called as each object arrives. */
  forEach<T extends KubeObject>(type: ResourceType<T>, query: Query, onObject: (object: T) => void): Promise<void>;
  create<T extends KubeObject>(type: ResourceType<T>, object: T, options?: CreateOptions): Promise<ObjectMeta>;
  /** Returns the object as admission would store it, by a dry run. */
  preview<T extends KubeObject>(type: ResourceType<T>, object: T): Promise<T>;
  /** A JSON merge patch. A `metadata.resourceVersion` or `metadata.uid` in it is a precondition. */
  patch<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey, patch: object): Promise<ObjectMeta>;
  /** Succeeds if the object does not exist. Cascades to the objects that it owns. */
  delete<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey, options?: DeleteOptions): Promise<void>;
  /** Recovers from resets, expiry and idle connections. A recreated object is reported as removed, then changed. */
  watch<T extends KubeObject>(type: ResourceType<T>, query: Query, watcher: Watcher<T>): Watch;
}

/** An error response from the API server, or with `code` 0 a connection failure. */
export class ClusterError extends Error {
  override readonly name = 'ClusterError';
  readonly code: number;
  /** Kubernetes' `Status.reason`, such as `AlreadyExists` or `Conflict`. */
  readonly reason: string;

  constructor(code: number, reason: string, message: string) {
    super(message);
    this.code = code;
    this.reason = reason;
  }
}

export function hasStatusCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ClusterError && codes.includes(error.code);
}

export function isAlreadyExists(error: unknown): boolean {
  return error instanceof ClusterError && error.reason === 'AlreadyExists';
}
