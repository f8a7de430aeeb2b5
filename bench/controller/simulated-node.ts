// Simulates the kubelet in a cluster without nodes. The benchmark and the chaos test supply the pods' behaviour.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, ClusterError, type Query } from '../../src/api/cluster.ts';
import type { Container, Pod } from '../../src/api/index.ts';
import { PODS } from '../../src/api/resources.ts';
import type { ApiClient, ApiRequest } from '../../src/kube/api-client.ts';
import { buildObjectPath } from '../../src/kube/paths.ts';

const RETRY_DELAY_MS = 250;

/** Retries transient errors until `signal` aborts. Returns undefined on NotFound, a conflict or a UID mismatch. */
export async function retryRequest<T>(sendRequest: () => Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  while (!signal.aborted) {
    try {
      return await sendRequest();
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      if ([404, 409].includes(error.code) || error.message.includes('metadata.uid')) return undefined;
      if ([400, 422].includes(error.code)) throw error;
      await sleep(RETRY_DELAY_MS);
    }
  }
  return undefined;
}

export class SimulatedNode {
  private readonly uids = new Set<string | undefined>();
  private readonly server: { api: ApiClient; cluster: Cluster };
  private readonly signal: AbortSignal;

  constructor(server: { api: ApiClient; cluster: Cluster }, signal: AbortSignal) {
    this.server = server;
    this.signal = signal;
  }

  get podCount(): number {
    return this.uids.size;
  }

  /** Calls `onPodCreated` once for each pod UID. */
  watchPods(query: Query, onPodCreated: (pod: Pod) => unknown): Promise<void> {
    const watch = this.server.cluster.watch(PODS, query, {
      onChange: (pod: Pod): void => {
        if (this.uids.has(pod.metadata.uid)) return;
        this.uids.add(pod.metadata.uid);
        onPodCreated(pod);
      },
      onRemove(): void {},
    });
    this.signal.addEventListener('abort', () => watch.stop());
    return watch.synced;
  }

  async reportPodStatus(
    { metadata, spec }: Pod,
    phase: string,
    getContainerState: (container: string) => object,
  ): Promise<void> {
    const { namespace = '', name = '', uid, generation } = metadata;
    const buildContainerStatus = ({ name = '', image }: Container): object => ({
      name,
      image,
      state: getContainerState(name),
    });
    const status = {
      phase,
      observedGeneration: generation,
      initContainerStatuses: spec?.initContainers?.map(buildContainerStatus),
      containerStatuses: spec?.containers.map(buildContainerStatus),
    };
    const request: ApiRequest = {
      method: 'PATCH',
      path: `${buildObjectPath(PODS, { namespace, name })}/status`,
      contentType: 'application/merge-patch+json',
      body: { metadata: { uid }, status },
      queueKey: `${namespace}/node`,
    };
    await retryRequest(() => this.server.api.requestText(request), this.signal);
  }
}
