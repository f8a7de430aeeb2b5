// Sets a pod's placement, identity and deadline.
import { UserError } from '../../api/errors.ts';
import { getMainContainers, type PodBuildState } from './build-state.ts';

const HOST_LABEL = 'kubernetes.io/hostname';

function findFirstNonEmpty<T extends object>(...candidates: (T | undefined)[]): T | undefined {
  return candidates.find((candidate) => candidate && Object.keys(candidate).length > 0);
}

export function addScheduling({ spec, request: { template, workflow } }: PodBuildState): void {
  spec.nodeSelector = findFirstNonEmpty(template.nodeSelector, workflow.nodeSelector);
  spec.tolerations = findFirstNonEmpty(template.tolerations, workflow.tolerations);
  spec.resourceClaims = findFirstNonEmpty(template.resourceClaims, workflow.resourceClaims);
  spec.hostAliases = findFirstNonEmpty([...(workflow.hostAliases ?? []), ...(template.hostAliases ?? [])]);
  spec.affinity = template.affinity ?? workflow.affinity;
  spec.securityContext = template.securityContext ?? workflow.securityContext;
  spec.resources = template.podResources ?? workflow.podResources;
  spec.automountServiceAccountToken = template.automountServiceAccountToken ?? workflow.automountServiceAccountToken;
  spec.serviceAccountName = template.serviceAccountName || workflow.serviceAccountName;
  spec.schedulerName = template.schedulerName || workflow.schedulerName;
  spec.priorityClassName = template.priorityClassName || workflow.podPriorityClassName;
  spec.imagePullSecrets = workflow.imagePullSecrets;
  spec.hostNetwork = workflow.hostNetwork;
  spec.dnsPolicy = workflow.dnsPolicy;
  spec.dnsConfig = workflow.dnsConfig;
}

export function hasDebugPause(state: PodBuildState): boolean {
  const variables = getMainContainers(state).flatMap(({ env }) => env ?? []);
  return variables.some(({ name }) => /^ARGO_DEBUG_PAUSE_(BEFORE|AFTER)$/.test(name));
}

/**
 * Makes the kubelet enforce the template's timeouts while the controller is down. The workflow's deadline is left to
 * the engine, because a client can extend or remove it and a pod's `activeDeadlineSeconds` can only decrease.
 */
export function addDeadline(state: PodBuildState): void {
  const { template, timeoutAtMs } = state.request;
  const declaredSeconds = template.activeDeadlineSeconds;
  if (declaredSeconds !== undefined && !/^\+?\d+$/.test(String(declaredSeconds).trim())) {
    throw new UserError(`activeDeadlineSeconds must be a non-negative integer, not "${declaredSeconds}"`);
  }
  const remainingSeconds = Math.ceil(((timeoutAtMs ?? Infinity) - state.nowMs) / 1000);
  const deadlineSeconds = Math.min(Number(declaredSeconds ?? Infinity), remainingSeconds);
  if (Number.isFinite(deadlineSeconds) && !hasDebugPause(state))
    state.spec.activeDeadlineSeconds = Math.max(1, deadlineSeconds);
}

/** Node selector terms are ORed, so the expression is added to each term. */
export function addHostAntiAffinity({ spec, request: { avoidHosts } }: PodBuildState): void {
  if (!avoidHosts?.length) return;
  const nodeAffinity = spec.affinity?.nodeAffinity;
  const terms = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const nodeSelectorTerms = (findFirstNonEmpty(terms) ?? [{}]).map((term) => ({
    ...term,
    matchExpressions: [...(term.matchExpressions ?? []), { key: HOST_LABEL, operator: 'NotIn', values: avoidHosts }],
  }));
  spec.affinity = {
    ...spec.affinity,
    nodeAffinity: { ...nodeAffinity, requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  };
}
