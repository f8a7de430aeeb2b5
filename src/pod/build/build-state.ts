// The state that the pod build steps share, and helpers that update it.

import type { PodRequest } from '../../api/attempt.ts';
import type { ControllerConfig } from '../../api/config.ts';
import { UserError } from '../../api/errors.ts';
import type { Container, EnvVar, PodSpec, Volume, VolumeMount } from '../../api/index.ts';
import { listContainers } from '../containers.ts';
import { type ArtifactInput, MAIN_CONTAINER, type PrepareTask } from '../executor-contract.ts';
import { getMainContainerNames, type PodLayout } from '../layout.ts';
import { isWithin } from '../paths.ts';

export interface PluginSidecar {
  name: string;
  container: Container;
  /** The token's Secret, if the plugin has its own service account. */
  tokenSecret?: string;
}

export interface PodOwner {
  namespace: string;
  name: string;
  uid: string;
}

/** The changes that mutating admission webhooks make to the pod. */
export interface AdmissionChanges {
  injectedContainerCount: number;
  /** An injected container runs concurrently with `main`. */
  injectsSidecar: boolean;
  /** The `runAsUser` that admission sets for `main`, if it differs from the pod's. */
  assignedUserId?: number;
}

export interface UserIds {
  userId: number;
  groupId?: number;
}

export interface PodContext {
  owner: PodOwner;
  request: PodRequest;
  config: ControllerConfig;
  executorImage: string;
  nowMs: number;
  /** The token's Secret, if the executor has its own service account. */
  executorTokenSecret?: string;
  plugins?: PluginSidecar[];
  admission?: AdmissionChanges;
  /** The `USER` of the image that `findImageOfUnknownUser` names. */
  imageUser?: UserIds;
}

export interface PodBuildState extends PodContext {
  labels: Record<string, string>;
  annotations: Record<string, string>;
  spec: PodSpec;
  layout: PodLayout;
  /** File contents by file name, for the staging volume. */
  stagedFiles: Record<string, string>;
  inputArtifacts: ArtifactInput[];
  /** Set if the pod needs the container `init-inputs`. */
  finishInputs?: PrepareTask['finish'];
  /** Whether the user's containers run under the shim, and the pod has the `wait` container. */
  usesShim: boolean;
}

/** Mutates `state`, but never the objects of its `PodContext`. */
export type PodBuildStep = (state: PodBuildState) => void;

export function findContainer(state: PodBuildState, name: string): Container | undefined {
  return listContainers(state.spec).find((container) => container.name === name);
}

export function requireContainer(state: PodBuildState, name: string): Container {
  const container = findContainer(state, name);
  if (!container) throw new UserError(`podSpecPatch removes the container "${name}"`);
  return container;
}

export function getMainContainers(state: PodBuildState): Container[] {
  return getMainContainerNames(state.layout).map((name) => requireContainer(state, name));
}

/** The container whose mounts and user apply to input artifacts. */
export function findInputContainer(state: PodBuildState): Container | undefined {
  return findContainer(state, MAIN_CONTAINER) ?? getMainContainers(state)[0];
}

/** Does nothing if the pod has a volume of that name. */
export function addVolume(state: Pick<PodBuildState, 'spec'>, volume: Volume): void {
  const volumes = state.spec.volumes ?? [];
  if (!volumes.some(({ name }) => name === volume.name)) state.spec.volumes = [...volumes, volume];
}

/** Skips a mount whose `mountPath` the container already uses. */
export function addMounts(container: Container, ...mounts: VolumeMount[]): void {
  const existingMounts = container.volumeMounts ?? [];
  const newMounts = mounts.filter((mount) => !existingMounts.some(({ mountPath }) => mountPath === mount.mountPath));
  if (newMounts.length > 0) container.volumeMounts = [...existingMounts, ...newMounts];
}

/** Skips a variable that the container already defines. */
export function addEnvVars(container: Container, ...variables: EnvVar[]): void {
  const env = container.env ?? [];
  container.env = [...env, ...variables.filter((variable) => !env.some(({ name }) => name === variable.name))];
}

export function mountEmptyDir(state: Pick<PodBuildState, 'spec'>, container: Container, mount: VolumeMount): void {
  addVolume(state, { name: mount.name, emptyDir: {} });
  addMounts(container, mount);
}

export function isOnVolume(container: Container, path: string): boolean {
  return (container.volumeMounts ?? []).some(({ mountPath }) => isWithin(mountPath, path));
}
