// Replaces or extends the plain input mounts, after patches have determined the pod's other mounts and its user.

import type { Container, VolumeMount } from '../../api/index.ts';
import { listContainers } from '../containers.ts';
import { type InputMount, MAIN_CONTAINER } from '../executor-contract.ts';
import { getAncestorLink, getConditionalLink, type InputLink, LINKS_SUBPATH } from '../input-links.ts';
import { INPUT_LINKS_DIR, isWithin, RUN_DIR, SERVICE_ACCOUNT_DIR } from '../paths.ts';
import { addMounts, findContainer, type PodBuildState } from './build-state.ts';
import { getInputSubPath, INPUT_ARTIFACTS_MOUNT, SHARED_TREE } from './input-artifacts.ts';
import { findStepUser } from './input-owner.ts';

const LINKS_MOUNT = {
  name: INPUT_ARTIFACTS_MOUNT.name,
  mountPath: INPUT_LINKS_DIR,
  subPath: getInputSubPath(LINKS_SUBPATH),
  readOnly: true,
};
/** It is world-writable in images, so an input directly in it requires no ancestor check. */
const TEMPORARY_DIRECTORY = '/tmp';

function isInputMount({ name, mountPath, subPath }: VolumeMount, tree: string): boolean {
  return name === INPUT_ARTIFACTS_MOUNT.name && subPath === getInputSubPath(tree + mountPath);
}

function findPlainMount({ volumeMounts }: Container, { path, tree }: InputMount): VolumeMount | undefined {
  return volumeMounts?.find((mount) => mount.mountPath === path && isInputMount(mount, tree));
}

function addLinkMounts(container: Container, plainMount: VolumeMount, { source, target }: InputLink): void {
  const mountPath = `${INPUT_LINKS_DIR}/${target}`;
  addMounts(container, LINKS_MOUNT, { ...plainMount, subPath: getInputSubPath(source), mountPath });
}

/** Returns true if a later mount at `directory` would hide a mount whose content is not in the shared tree. */
function hasForeignMountWithin({ volumeMounts, volumeDevices }: Container, directory: string): boolean {
  const mountPaths = (volumeMounts ?? []).flatMap((mount) => (isInputMount(mount, SHARED_TREE) ? [] : mount.mountPath));
  const devicePaths = (volumeDevices ?? []).map(({ devicePath }) => devicePath);
  const foreignPaths = [...mountPaths, ...devicePaths, RUN_DIR, INPUT_LINKS_DIR, SERVICE_ACCOUNT_DIR];
  return foreignPaths.some((path) => isWithin(directory, path));
}

function findMountableAncestors(main: Container, { path, tree }: InputMount): string[] | undefined {
  if (tree !== SHARED_TREE) return undefined;
  const ancestors = [...path.matchAll(/(?!^)\//g)]
    .map(({ index }) => path.slice(0, index))
    .filter((ancestor) => ancestor !== TEMPORARY_DIRECTORY && !hasForeignMountWithin(main, ancestor));
  return ancestors.length > 0 ? ancestors : undefined;
}

/** An optional input with another mount beneath it keeps its plain mount: its path is a directory in any case. */
function canBeConditional(containers: Container[], { path }: InputMount): boolean {
  return !containers.some(({ volumeMounts = [] }) =>
    volumeMounts.some(({ mountPath }) => mountPath !== path && isWithin(path, mountPath)),
  );
}

export function planInputMounts(state: PodBuildState): void {
  const main = findContainer(state, MAIN_CONTAINER);
  if (!main || state.inputArtifacts.length === 0) return;
  const needsWritableAncestors = !state.layout.runs && findStepUser(state)?.userId !== 0;
  for (const { source, mount } of state.inputArtifacts) {
    if (!mount || !findPlainMount(main, mount)) continue;
    const containers = listContainers(state.spec).filter((container) => findPlainMount(container, mount));
    if (source.optional && canBeConditional(containers, mount)) mount.isConditional = true;
    if (needsWritableAncestors) mount.ancestors = findMountableAncestors(main, mount);
  }
}

export function addInputLinkMounts(state: PodBuildState): void {
  for (const [index, { mount }] of state.inputArtifacts.entries()) {
    for (const container of listContainers(state.spec)) {
      const plainMount = mount && findPlainMount(container, mount);
      if (!plainMount) continue;
      // Which ancestor is missing depends on the image, and only `main`'s is examined.
      if (mount.ancestors && container.name === MAIN_CONTAINER)
        addLinkMounts(container, plainMount, getAncestorLink(index, mount));
      if (!mount.isConditional) continue;
      container.volumeMounts = container.volumeMounts?.filter((volumeMount) => volumeMount !== plainMount);
      addLinkMounts(container, plainMount, getConditionalLink(index, mount));
    }
  }
}
