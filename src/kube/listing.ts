import type { KubeObject, Query, ResourceType } from '../api/cluster.ts';
import type { ApiClient } from './api-client.ts';
import { buildQueryPath } from './paths.ts';

/** Small enough that a page of the largest objects still fits in one string. */
const PAGE_SIZE = 200;
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

export interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}

/** Sets `apiVersion` and `kind`, which a list omits for built-in objects, and deletes the large `managedFields`. */
export function normalizeObject<T extends KubeObject>(type: ResourceType<T>, object: T): T {
  object.apiVersion = type.apiVersion;
  object.kind = type.kind;
  delete (object.metadata as { managedFields?: unknown }).managedFields;
  return object;
}

/** All pages belong to one consistent snapshot. */
export async function* listPages<T extends KubeObject>(
  client: ApiClient,
  type: ResourceType<T>,
  query: Query,
): AsyncGenerator<Page<T>> {
  let continueToken: string | undefined;
  do {
    const parameters = { limit: String(PAGE_SIZE), ...(continueToken && { continue: continueToken }) };
    const path = buildQueryPath(type, query, parameters);
    const accept = query.isMetadataOnly ? METADATA_LIST : undefined;
    const page = await client.requestJson<Page<T>>({ method: 'GET', path, accept });
    // An empty metadata-only list has `items: null`.
    page.items ??= [];
    for (const item of page.items) normalizeObject(type, item);
    yield page;
    continueToken = page.metadata.continue;
  } while (continueToken);
}
