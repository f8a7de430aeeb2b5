import type { Container, ContainerStatus, Pod } from '../../api/index.ts';
import { ANNOTATION, KEEP_UNTIL_ANNOTATION, LAYOUT_ANNOTATION, STOPPED_ANNOTATION } from '../../api/labels.ts';
import { getPodSpec } from '../containers.ts';
import { inferArgoLayout } from './argo-pod.ts';

const RETAINED_ANNOTATIONS = [
  ANNOTATION.nodeId,
  ANNOTATION.nodeName,
  ANNOTATION.progress,
  ANNOTATION.podGCStrategy,
  KEEP_UNTIL_ANNOTATION,
  LAYOUT_ANNOTATION,
  STOPPED_ANNOTATION,
];

function trimContainer({ name, resources, restartPolicy }: Container): Container {
  return { name, resources, restartPolicy };
}

function trimStatus({ name, ready, state }: ContainerStatus): ContainerStatus {
  return { name, ready, state } as ContainerStatus;
}

/** Returns a copy with only the fields required to identify, assess, stop and release `pod`. */
export function trimPod(pod: Pod): Pod {
  const { metadata, status = {} } = pod;
  const spec = getPodSpec(pod);
  const { name, namespace, uid, resourceVersion, labels, finalizers, ownerReferences, annotations = {} } = metadata;
  const retainedEntries = Object.entries(annotations).filter(([key]) => RETAINED_ANNOTATIONS.includes(key));
  const argoLayout = inferArgoLayout(pod);
  if (argoLayout) retainedEntries.push([LAYOUT_ANNOTATION, JSON.stringify(argoLayout)]);
  return {
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      labels,
      finalizers,
      ownerReferences,
      generation: metadata.generation,
      creationTimestamp: metadata.creationTimestamp,
      deletionTimestamp: metadata.deletionTimestamp,
      deletionGracePeriodSeconds: metadata.deletionGracePeriodSeconds,
      annotations: Object.fromEntries(retainedEntries),
    },
    spec: {
      nodeName: spec.nodeName,
      activeDeadlineSeconds: spec.activeDeadlineSeconds,
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      resources: spec.resources,
      initContainers: spec.initContainers?.map(trimContainer),
      containers: spec.containers.map(trimContainer),
    },
    status: {
      observedGeneration: status.observedGeneration,
      phase: status.phase,
      reason: status.reason,
      message: status.message,
      podIP: status.podIP,
      startTime: status.startTime,
      conditions: status.conditions?.filter(
        ({ type, reason }) => type === 'DisruptionTarget' || reason === 'Unschedulable',
      ),
      initContainerStatuses: status.initContainerStatuses?.map(trimStatus),
      containerStatuses: status.containerStatuses?.map(trimStatus),
    },
  };
}
