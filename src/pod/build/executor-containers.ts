// Builds the executor's containers. executor-tasks.ts assigns their tasks.
import type { PodRequest } from '../../api/attempt.ts';
import type { Container, SecurityContext } from '../../api/index.ts';
import { INIT_CONTAINER, WAIT_CONTAINER } from '../executor-contract.ts';
import { EXECUTOR_COMMAND } from '../paths.ts';
import type { PodBuildState } from './build-state.ts';

/** Satisfies the `restricted` Pod Security Standard. The UID is that of Argo's executor. */
export const RESTRICTED_SECURITY_CONTEXT: SecurityContext = {
  runAsNonRoot: true,
  runAsUser: 8737,
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

export function getExecutorServiceAccount({ template, workflow }: PodRequest): string | undefined {
  return template.executor?.serviceAccountName || workflow.executor?.serviceAccountName || undefined;
}

export function buildExecutorContainer(
  { config, executorImage, layout }: Pick<PodBuildState, 'config' | 'executorImage' | 'layout'>,
  name: string,
): Container {
  const { imagePullPolicy, resources, env, securityContext } = config.executor ?? {};
  return {
    name,
    image: executorImage,
    command: EXECUTOR_COMMAND,
    imagePullPolicy,
    resources,
    env,
    securityContext: securityContext ?? (layout.runs && RESTRICTED_SECURITY_CONTEXT),
  };
}

/** `init` and `wait` must exist while patches are applied, since a patch written for Argo may refer to them. */
export function addExecutorContainers(state: PodBuildState): void {
  state.spec.initContainers = [buildExecutorContainer(state, INIT_CONTAINER), ...(state.spec.initContainers ?? [])];
  state.spec.containers.unshift(buildExecutorContainer(state, WAIT_CONTAINER));
}

function positionContainer(containers: Container[], name: string, isRequired: boolean): Container[] {
  const firstContainers = containers.filter((container) => isRequired && container.name === name);
  return [...firstContainers, ...containers.filter((container) => container.name !== name)];
}

/**
 * If the executor's image cannot be pulled, the kubelet skips the hook and starts the other containers, so the pod
 * must be replaced. That is safe only if `main` is the user's only container.
 */
export function canInstallShimByHook({ spec, layout, request, config }: PodBuildState): boolean {
  const hasUserInitContainers = spec.initContainers?.some(({ name }) => name !== INIT_CONTAINER);
  const hasOtherContainers = hasUserInitContainers || layout.members || layout.sidecars;
  return config.shimDelivery !== 'initContainer' && !request.replaces && !hasOtherContainers;
}

export function removeUnusedExecutorContainers(state: PodBuildState): void {
  const { spec, usesShim, inputArtifacts, stagedFiles } = state;
  const needsInit =
    inputArtifacts.length + Object.keys(stagedFiles).length > 0 || (usesShim && !canInstallShimByHook(state));
  if (usesShim && !needsInit) state.layout.shimByHook = true;
  const initContainers = positionContainer(spec.initContainers ?? [], INIT_CONTAINER, needsInit);
  spec.initContainers = initContainers.length > 0 ? initContainers : undefined;
  spec.containers = positionContainer(spec.containers, WAIT_CONTAINER, usesShim);
}
