import { ANNOTATION, LABEL } from '../../api/labels.ts';
import { buildHeldLocksMetadata } from '../../api/metadata/held-locks.ts';
import { MAIN_CONTAINER } from '../executor-contract.ts';
import { getMainContainerNames } from '../layout.ts';
import type { PodBuildState } from './build-state.ts';

/** The labels that associate an object with its workflow and with this controller instance. */
export function buildOwnerLabels({ owner, config }: Pick<PodBuildState, 'owner' | 'config'>): Record<string, string> {
  return { [LABEL.workflow]: owner.name, ...(config.instanceID && { [LABEL.instanceId]: config.instanceID }) };
}

/** Argo's keys are applied last: if user metadata overrode one, the controller could not find the pod. */
export function addMetadata(state: PodBuildState): void {
  const { template, workflow, nodeName, nodeId, onExit } = state.request;
  const mainNames = getMainContainerNames(state.layout);
  const lastName = mainNames.at(-1) ?? MAIN_CONTAINER;
  const gcDelay = workflow.podGC?.deleteDelayDuration ?? state.config.podGCDeleteDelayDuration ?? '5s';
  const lockMetadata = buildHeldLocksMetadata(state.request.heldLocks);
  state.labels = {
    ...workflow.podMetadata?.labels,
    ...template.metadata?.labels,
    ...buildOwnerLabels(state),
    ...lockMetadata.labels,
    [LABEL.completed]: 'false',
    ...(onExit && { [LABEL.onExit]: 'true' }),
  };
  state.annotations = {
    [ANNOTATION.defaultContainer]: mainNames.includes(MAIN_CONTAINER) ? MAIN_CONTAINER : lastName,
    ...(workflow.podGC && { [ANNOTATION.podGCStrategy]: `${workflow.podGC.strategy ?? ''}/${gcDelay}` }),
    ...workflow.podMetadata?.annotations,
    ...template.metadata?.annotations,
    ...lockMetadata.annotations,
    [ANNOTATION.nodeName]: nodeName,
    [ANNOTATION.nodeId]: nodeId,
  };
}
