import { ClusterError, type ObjectKey, type Query, type ResourceType } from '../api/cluster.ts';

/** `name` is user input, so path traversal is rejected. */
function encodePathSegment(name: string): string {
  if (/^\.{0,2}$|[/%]/.test(name)) throw new ClusterError(400, 'BadRequest', `"${name}" is not a valid object name`);
  return encodeURIComponent(name);
}

export function buildCollectionPath(type: ResourceType, namespace?: string): string {
  const root = type.apiVersion.includes('/') ? '/apis' : '/api';
  const scope = type.namespaced && namespace !== undefined ? `/namespaces/${encodePathSegment(namespace)}` : '';
  return `${root}/${type.apiVersion}${scope}/${type.plural}`;
}

export function buildObjectPath(type: ResourceType, key: ObjectKey): string {
  return `${buildCollectionPath(type, key.namespace)}/${encodePathSegment(key.name)}`;
}

export function buildQueryPath(type: ResourceType, query: Query, parameters: Record<string, string>): string {
  const search = new URLSearchParams(parameters);
  if (query.labelSelector) search.set('labelSelector', query.labelSelector);
  if (query.name !== undefined) search.set('fieldSelector', `metadata.name=${query.name.replace(/[\\,=]/g, '\\$&')}`);
  return `${buildCollectionPath(type, query.namespace)}?${search}`;
}
