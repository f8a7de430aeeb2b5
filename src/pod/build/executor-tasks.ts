// Assigns each executor container its task, and the mounts and credentials that the task requires.

import { getSecretSelectors, getStoreKind, resolveArtifactLocation } from '../../api/artifacts/location.ts';
import { shouldArchiveLogs } from '../../api/artifacts/log-archiving.ts';
import { UserError } from '../../api/errors.ts';
import type { ArtifactLocation, Container } from '../../api/index.ts';
import { PASSWD_ANNOTATION } from '../../api/labels.ts';
import { listContainers } from '../containers.ts';
import {
  type CollectTask,
  type ExecutorTask,
  encodeTaskEnvVars,
  INIT_CONTAINER,
  INPUTS_CONTAINER,
  MAIN_CONTAINER,
  type ReportAddress,
  WAIT_CONTAINER,
} from '../executor-contract.ts';
import { getMainContainerNames } from '../layout.ts';
import {
  INPUT_LINKS_DIR,
  INSTALL_SHIM_COMMAND,
  isWithin,
  MAIN_MOUNTS_DIR,
  SECRETS_DIR,
  SERVICE_ACCOUNT_DIR,
} from '../paths.ts';
import {
  addEnvVars,
  addMounts,
  addVolume,
  findContainer,
  findInputContainer,
  isOnVolume,
  mountEmptyDir,
  type PodBuildState,
  requireContainer,
} from './build-state.ts';
import { INPUT_ARTIFACTS_MOUNT } from './input-artifacts.ts';
import { buildOwnerLabels } from './metadata.ts';
import { buildArchiveConfig, getArchiveLocation, listOutputPaths } from './outputs.ts';
import { listPluginAddresses } from './plugins.ts';
import { STAGING_MOUNT } from './staging.ts';

/** A kubelet truncates a termination message to 4 KiB, or to the container's equal share of 12 KiB per pod. */
const MESSAGE_LIMIT_BYTES = 4096;
const POD_MESSAGES_LIMIT_BYTES = 12 * 1024;
/** Allows for containers that are added later, such as by `kubectl debug`. */
const RESERVED_CONTAINER_COUNT = 3;
const TOKEN_MOUNT = { name: 'exec-sa-token', mountPath: SERVICE_ACCOUNT_DIR, readOnly: true };

function computeMessageLimitBytes({ spec, admission }: PodBuildState): number {
  const containerCount =
    listContainers(spec).length + (admission?.injectedContainerCount ?? 0) + RESERVED_CONTAINER_COUNT;
  return Math.min(MESSAGE_LIMIT_BYTES, Math.floor(POD_MESSAGES_LIMIT_BYTES / containerCount));
}

function buildReportAddress(state: PodBuildState): ReportAddress {
  return {
    namespace: state.owner.namespace,
    nodeId: state.request.nodeId,
    labels: buildOwnerLabels(state),
    messageLimitBytes: computeMessageLimitBytes(state),
  };
}

function assignTask(state: PodBuildState, container: Container, task: ExecutorTask): void {
  addEnvVars(
    container,
    { name: 'ARGO_POD_NAME', value: state.request.podName },
    { name: 'ARGO_POD_UID', valueFrom: { fieldRef: { fieldPath: 'metadata.uid' } } },
    { name: 'ARGO_WORKFLOW_UID', value: state.owner.uid },
    ...encodeTaskEnvVars(task),
  );
  if (!state.executorTokenSecret) return;
  addVolume(state, { name: TOKEN_MOUNT.name, secret: { secretName: state.executorTokenSecret } });
  addMounts(container, TOKEN_MOUNT);
}

/** Secret volumes are optional, so that a missing Secret causes a specific error instead of a pending pod. */
export function addArtifactMounts(
  state: Pick<PodBuildState, 'spec'>,
  container: Container,
  locations: ArtifactLocation[],
): void {
  const unsupportedKind = locations.map(getStoreKind).find((kind) => kind === 'hdfs' || kind === 'plugin');
  if (unsupportedKind) throw new UserError(`Tiphys does not support ${unsupportedKind} artifact repositories`);
  mountEmptyDir(state, container, { name: `tmp-dir-${container.name}`, mountPath: '/tmp' });
  const selectorsBySecret = Map.groupBy(locations.flatMap(getSecretSelectors), ({ name }) => name);
  for (const [index, [secretName, selectors]] of [...selectorsBySecret].entries()) {
    const items = [...new Set(selectors.map(({ key }) => key))].map((key) => ({ key, path: key }));
    const name = `secret-${container.name}-${index}`;
    addVolume(state, { name, secret: { secretName, optional: true, items } });
    addMounts(container, { name, mountPath: `${SECRETS_DIR}/${secretName}`, readOnly: true });
  }
}

/** Skips mounts of the input volume unless `includesInputs`, and always skips mounts through a symlink. */
function mirrorMounts(source: Container, target: Container, includesInputs: boolean): void {
  const mounts = (source.volumeMounts ?? []).filter(
    ({ name, mountPath }) =>
      name !== INPUT_ARTIFACTS_MOUNT.name || (includesInputs && !isWithin(INPUT_LINKS_DIR, mountPath)),
  );
  for (const { mountPropagation: _, ...mount } of mounts) {
    addMounts(target, { ...mount, mountPath: `${MAIN_MOUNTS_DIR}/${mount.mountPath.replace(/^\//, '')}` });
    addEnvVars(target, ...(source.env ?? []).filter(({ name }) => mount.subPathExpr?.includes(`$(${name})`)));
  }
}

/** ssh fails if /etc/passwd has no entry for its user. */
function addPasswdEntry(state: PodBuildState, container: Container): void {
  const uid = container.securityContext?.runAsUser ?? state.spec.securityContext?.runAsUser;
  if (!uid || !state.inputArtifacts.some(({ source }) => source.git?.sshPrivateKeySecret)) return;
  const name = 'passwd';
  const fieldPath = `metadata.annotations['${PASSWD_ANNOTATION}']`;
  state.annotations[PASSWD_ANNOTATION] = `argo:x:${uid}:0::/tmp:/bin/sh\n`;
  addVolume(state, { name: 'argo-passwd', downwardAPI: { items: [{ path: name, fieldRef: { fieldPath } }] } });
  addMounts(container, { name: 'argo-passwd', mountPath: '/etc/passwd', subPath: name });
}

export function assignPrepareTask(state: PodBuildState): void {
  const initContainer = findContainer(state, INIT_CONTAINER);
  if (!initContainer) return;
  const { inputArtifacts: artifacts, stagedFiles: files, finishInputs: finish } = state;
  const messageLimitBytes = computeMessageLimitBytes(state);
  const installsShim = state.usesShim;
  assignTask(state, initContainer, { kind: 'prepare', installsShim, files, artifacts, finish, messageLimitBytes });
  if (Object.keys(files).length > 0) addMounts(initContainer, STAGING_MOUNT);
  if (artifacts.length === 0) return;
  const sources = artifacts.map(({ source }) => source);
  addArtifactMounts(state, initContainer, sources);
  addPasswdEntry(state, initContainer);
  const main = findInputContainer(state);
  const inputsContainer = finish && findContainer(state, INPUTS_CONTAINER);
  for (const container of inputsContainer ? [initContainer, inputsContainer] : [initContainer]) {
    mountEmptyDir(state, container, INPUT_ARTIFACTS_MOUNT);
    // If an artifact's `subPath` were mounted before the artifact exists, the kubelet would create it as a directory.
    if (main && artifacts.some(({ mount }) => !mount)) mirrorMounts(main, container, false);
  }
}

/** Under a mounted ancestor the step can replace an input, and a mount in `wait` would still refer to the old one. */
function canWaitMountInputs({ inputArtifacts }: PodBuildState): boolean {
  return !inputArtifacts.some(({ mount }) => mount?.ancestors || mount?.isConditional);
}

export function listCollectedPaths(state: PodBuildState): CollectTask['paths'] {
  const main = findContainer(state, MAIN_CONTAINER);
  const isOnInput = (path: string): boolean =>
    state.inputArtifacts.some(({ mount }) => mount && isWithin(mount.path, path));
  return listOutputPaths(state.request).map((path) => ({
    path,
    onVolume: main !== undefined && isOnVolume(main, path) && (canWaitMountInputs(state) || !isOnInput(path)),
  }));
}

function listOutputLocations({ request }: PodBuildState): ArtifactLocation[] {
  const logs = shouldArchiveLogs(request) ? [{ name: 'logs' }] : [];
  const artifacts = [...(request.template.outputs?.artifacts ?? []), ...logs];
  return artifacts.map((artifact) => resolveArtifactLocation(artifact, getArchiveLocation(request)));
}

export function assignCollectTask(state: PodBuildState): void {
  if (!state.usesShim) return;
  const { request } = state;
  const wait = requireContainer(state, WAIT_CONTAINER);
  const paths = listCollectedPaths(state);
  const locations = listOutputLocations(state);
  assignTask(state, wait, {
    kind: 'collect',
    address: buildReportAddress(state),
    mainContainers: getMainContainerNames(state.layout),
    paths,
    outputs: request.template.outputs ?? {},
    capturesResult: request.capturesResult,
    archive: locations.length > 0 ? buildArchiveConfig(request) : { takesLogs: false },
  });
  if (locations.length > 0) addArtifactMounts(state, wait, locations);
  if (paths.some(({ onVolume }) => onVolume))
    mirrorMounts(requireContainer(state, MAIN_CONTAINER), wait, canWaitMountInputs(state));
  // The kubelet starts containers in order, and waits for this hook before it starts the next.
  if (state.layout.shimByHook) wait.lifecycle = { postStart: { exec: { command: INSTALL_SHIM_COMMAND } } };
}

export function assignTemplateTask(state: PodBuildState): void {
  if (!state.layout.runs) return;
  const { request } = state;
  const main = requireContainer(state, MAIN_CONTAINER);
  const archiveLocation = getArchiveLocation(request);
  const template = { ...request.template, archiveLocation };
  assignTask(state, main, {
    kind: 'template',
    address: buildReportAddress(state),
    template,
    archive: buildArchiveConfig(request),
    plugins: listPluginAddresses(state.plugins ?? []),
  });
  const source = template.data?.source.artifactPaths;
  const sourceLocations = source ? [resolveArtifactLocation(source, archiveLocation)] : [];
  addArtifactMounts(state, main, [...listOutputLocations(state), ...sourceLocations]);
}
