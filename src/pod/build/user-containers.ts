// Adds the containers and volumes that a template declares.
import { UserError } from '../../api/errors.ts';
import type { Container, UserContainer } from '../../api/index.ts';
import { applyStrategicMerge } from '../../api/json/strategic-merge.ts';
import { findUndeclaredVolumes, listContainers } from '../containers.ts';
import { INIT_CONTAINER, MAIN_CONTAINER, WAIT_CONTAINER } from '../executor-contract.ts';
import { getMainContainerNames } from '../layout.ts';
import { PROGRESS_FILE, RUN_DIR } from '../paths.ts';
import { addEnvVars, addMounts, addVolume, findContainer, mountEmptyDir, type PodBuildState } from './build-state.ts';
import { buildExecutorContainer } from './executor-containers.ts';

export const RUN_MOUNT = { name: 'var-run-argo', mountPath: RUN_DIR };
/** Go's zero time, as in Argo. */
const NO_DEADLINE = '0001-01-01T00:00:00Z';

function getDeclaredContainers({ request: { template } }: PodBuildState): Container[] {
  const { container, script, containerSet } = template;
  if (containerSet) {
    return containerSet.containers.map(({ dependencies: _, ...member }) => {
      addMounts(member, ...(containerSet.volumeMounts ?? []));
      return member;
    });
  }
  const { source: _, ...fields } = { source: '', ...(container ?? script) };
  return [{ ...fields, name: MAIN_CONTAINER }];
}

export function addMainContainers(state: PodBuildState): void {
  const containers = state.layout.runs ? [buildExecutorContainer(state, MAIN_CONTAINER)] : getDeclaredContainers(state);
  const defaults = state.config.mainContainer as Container | undefined;
  state.spec.containers = defaults ? containers.map((main) => applyStrategicMerge(defaults, main)) : containers;
}

export function addInitContainersAndSidecars(state: PodBuildState): void {
  const { initContainers = [], sidecars = [] } = state.request.template;
  const mainMounts = findContainer(state, MAIN_CONTAINER)?.volumeMounts ?? [];
  const buildContainer = ({ mirrorVolumeMounts, ...container }: UserContainer): Container => {
    if (mirrorVolumeMounts) addMounts(container, ...mainMounts);
    return container;
  };
  state.spec.initContainers = initContainers.map(buildContainer);
  state.spec.containers.push(...sidecars.map(buildContainer));
  const duplicate = findContainer(state, INIT_CONTAINER) ?? findContainer(state, WAIT_CONTAINER);
  if (duplicate) throw new UserError(`the container name "${duplicate.name}" is reserved for the executor`);
}

/** Adds only the workflow volumes that the pod mounts. */
export function addUserVolumes(state: PodBuildState): void {
  const { template, workflow } = state.request;
  for (const volume of template.volumes ?? []) addVolume(state, volume);
  for (const name of findUndeclaredVolumes(state.spec)) {
    const volume = workflow.volumes?.find((candidate) => candidate.name === name);
    if (volume) addVolume(state, volume);
  }
}

/** A sidecar is any container from the template or a patch, other than `wait` and the main containers. */
export function recordSidecars(state: PodBuildState): void {
  const nonSidecarNames = [...getMainContainerNames(state.layout), WAIT_CONTAINER];
  const sidecars = state.spec.containers.map(({ name }) => name).filter((name) => !nonSidecarNames.includes(name));
  if (sidecars.length > 0 && !state.layout.runs) state.layout.sidecars = sidecars;
}

export function addArgoEnvironment(state: PodBuildState): void {
  const { nodeId, deadlineMs, capturesResult } = state.request;
  const deadline = deadlineMs === undefined ? NO_DEADLINE : new Date(deadlineMs).toISOString().replace(/\.\d+/, '');
  for (const container of listContainers(state.spec)) {
    mountEmptyDir(state, container, RUN_MOUNT);
    addEnvVars(
      container,
      { name: 'ARGO_CONTAINER_NAME', value: container.name },
      { name: 'ARGO_NODE_ID', value: nodeId },
      { name: 'ARGO_WORKFLOW_NAME', value: state.owner.name },
      { name: 'ARGO_DEADLINE', value: deadline },
      { name: 'ARGO_INCLUDE_SCRIPT_OUTPUT', value: String(capturesResult) },
      { name: 'ARGO_PROGRESS_FILE', value: PROGRESS_FILE },
    );
  }
}
