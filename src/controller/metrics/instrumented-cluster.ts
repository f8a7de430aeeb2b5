import { type Cluster, ClusterError, type ResourceType } from '../../api/cluster.ts';
import { getElapsedSeconds, recordMetric } from '../shared/record-metric.ts';

async function measureRequest<T>({ plural }: ResourceType, verb: string, request: Promise<T>): Promise<T> {
  const startedMs = performance.now();
  let statusCode = 0;
  try {
    const result = await request;
    if (verb === 'Get' && result === undefined) statusCode = 404;
    else statusCode = verb === 'Create' ? 201 : 200;
    return result;
  } catch (error) {
    if (error instanceof ClusterError) statusCode = error.code;
    throw error;
  } finally {
    const labels = { kind: plural, verb, status_code: String(statusCode) };
    recordMetric('k8s_request_total', labels);
    recordMetric('k8s_request_duration', labels, getElapsedSeconds(startedMs));
  }
}

/** A call counts as one request, including its queueing time and retries. Watches are not measured. */
export function instrumentCluster(cluster: Cluster): Cluster {
  return {
    get: (type, key) => measureRequest(type, 'Get', cluster.get(type, key)),
    list: (type, query) => measureRequest(type, 'List', cluster.list(type, query)),
    forEach: (type, query, onObject) => measureRequest(type, 'List', cluster.forEach(type, query, onObject)),
    create: (type, object, options) => measureRequest(type, 'Create', cluster.create(type, object, options)),
    preview: (type, object) => measureRequest(type, 'DryRun', cluster.preview(type, object)),
    patch: (type, key, patch) => measureRequest(type, 'Patch', cluster.patch(type, key, patch)),
    delete: (type, key, options) => measureRequest(type, 'Delete', cluster.delete(type, key, options)),
    watch: (type, query, watcher) => cluster.watch(type, query, watcher),
  };
}
