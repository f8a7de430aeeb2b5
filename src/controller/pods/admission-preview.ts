// Determines by a dry run how mutating admission changes a pod, so that the pod can be built for those changes.
import { LRUCache } from 'lru-cache';
import type { Cluster } from '../../api/cluster.ts';
import type { Container, Pod, PodSpec } from '../../api/index.ts';
import { ANNOTATION, LABEL } from '../../api/labels.ts';
import { PODS } from '../../api/resources.ts';
import type { AdmissionChanges } from '../../pod/build/build-state.ts';
import { getPodSpec, listContainers } from '../../pod/containers.ts';
import { getMainContainerNames, parsePodLayout } from '../../pod/layout.ts';

/** Similar pods share one dry run for about as long as a new webhook takes to become effective. */
const CACHE_OPTIONS = { max: 256, ttl: 2000 };

/** Includes the fields that webhooks select pods by, but not those that differ between the steps of a burst. */
function buildCacheKey(pod: Pod): string {
  const { namespace, labels, annotations } = pod.metadata;
  const spec = getPodSpec(pod);
  return JSON.stringify([
    namespace,
    { ...labels, [LABEL.workflow]: undefined },
    { ...annotations, [ANNOTATION.nodeName]: undefined, [ANNOTATION.nodeId]: undefined },
    [spec.serviceAccountName, spec.hostNetwork, spec.securityContext, spec.runtimeClassName],
    listContainers(spec).map(({ name, image, securityContext }) => [name, image, securityContext]),
  ]);
}

function getUserId(spec: PodSpec, containerName: string | undefined): number | undefined {
  const container = spec.containers.find(({ name }) => name === containerName);
  return container?.securityContext?.runAsUser ?? spec.securityContext?.runAsUser;
}

function compareAdmittedPod(requestedPod: Pod, admittedPod: Pod): AdmissionChanges | undefined {
  const requestedSpec = getPodSpec(requestedPod);
  const admittedSpec = getPodSpec(admittedPod);
  const requestedNames = new Set(listContainers(requestedSpec).map(({ name }) => name));
  const isInjected = ({ name }: Container): boolean => !requestedNames.has(name);
  const injectedContainers = listContainers(admittedSpec).filter(isInjected);
  const [mainName] = getMainContainerNames(parsePodLayout(requestedPod));
  const userId = getUserId(admittedSpec, mainName);
  const assignedUserId = userId === getUserId(requestedSpec, mainName) ? undefined : userId;
  if (injectedContainers.length === 0 && assignedUserId === undefined) return undefined;
  const injectsNativeSidecar = injectedContainers.some(({ restartPolicy }) => restartPolicy === 'Always');
  const injectsSidecar = injectsNativeSidecar || admittedSpec.containers.some(isInjected);
  return { injectedContainerCount: injectedContainers.length, injectsSidecar, assignedUserId };
}

export class AdmissionPreview {
  private readonly previews = new LRUCache<string, Promise<AdmissionChanges | undefined>>(CACHE_OPTIONS);
  private readonly cluster: Cluster;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  /**
   * Returns undefined if admission changes nothing that the pod builder depends on.
   * @throws ClusterError if the API server would reject `pod`.
   */
  async getChanges(pod: Pod): Promise<AdmissionChanges | undefined> {
    const key = buildCacheKey(pod);
    const cachedChanges = this.previews.get(key);
    try {
      if (cachedChanges) return await cachedChanges;
    } catch {
      // The rejection may be specific to the other pod.
    }
    const changes = this.cluster.preview(PODS, pod).then((admittedPod) => compareAdmittedPod(pod, admittedPod));
    this.previews.set(key, changes);
    return changes;
  }
}
