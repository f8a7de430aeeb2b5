import type { Container, ContainerStateTerminated, ContainerStatus, Pod, PodSpec } from '../api/index.ts';

export function getPodSpec(pod: Pod): PodSpec {
  return pod.spec ?? { containers: [] };
}

export function listContainers(spec: PodSpec): Container[] {
  return [...(spec.initContainers ?? []), ...spec.containers];
}

export function listContainerStatuses(pod: Pod): ContainerStatus[] {
  return [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
}

export function findContainerStatus(pod: Pod, name: string): ContainerStatus | undefined {
  return listContainerStatuses(pod).find((status) => status.name === name);
}

export function findTermination(pod: Pod, name: string): ContainerStateTerminated | undefined {
  return findContainerStatus(pod, name)?.state?.terminated;
}

export function hasFinalPhase(pod: Pod): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

/** Returns true if a container is running or can still start. */
export function hasLiveContainer(pod: Pod): boolean {
  return !hasFinalPhase(pod) && getPodSpec(pod).containers.some(({ name }) => !findTermination(pod, name));
}

/** The names of the volumes that a container mounts and `spec.volumes` lacks. */
export function findUndeclaredVolumes(spec: PodSpec): string[] {
  return listContainers(spec)
    .flatMap(({ volumeMounts = [], volumeDevices = [] }) => [...volumeMounts, ...volumeDevices])
    .map(({ name }) => name)
    .filter((name) => !spec.volumes?.some((volume) => volume.name === name));
}
