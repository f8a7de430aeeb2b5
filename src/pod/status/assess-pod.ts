// Maps a pod's status to a node phase. Container states take precedence, since they precede the pod phase by a second.
import type { PodReport } from '../../api/attempt.ts';
import type { Container, Outputs, Pod } from '../../api/index.ts';
import { ANNOTATION } from '../../api/labels.ts';
import {
  findContainerStatus,
  findTermination,
  getPodSpec,
  hasFinalPhase,
  hasLiveContainer,
  listContainerStatuses,
  listContainers,
} from '../containers.ts';
import {
  EXECUTOR_EXIT_CODE,
  INIT_CONTAINER,
  INPUTS_CONTAINER,
  isProgress,
  MAIN_CONTAINER,
  WAIT_CONTAINER,
} from '../executor-contract.ts';
import { getMainContainerNames, type PodLayout, parsePodLayout } from '../layout.ts';
import {
  describeReason,
  describeTermination,
  findCommandFailure,
  findExecutorFailure,
  findSidecarFailure,
  findStartFailure,
  getEffectiveTermination,
  parseTaskOutcome,
  type StepResult,
} from './container-results.ts';
import { detectInterruption, getActiveDeadlineMs } from './interruption.ts';
import { detectPreStartFailure } from './pre-start-failure.ts';
import { computeResourcesDuration } from './resources-duration.ts';

export interface PodAssessment {
  report: PodReport;
  /** The report lacks outputs that are (`required`) or may be (`possible`) in the node's WorkflowTaskResult. */
  taskResult?: 'required' | 'possible';
  /** The assessment may change at this time even if the pod does not. */
  expiresAtMs?: number;
}

function findFirstFailure(pod: Pod, names: string[], findFailure: typeof findCommandFailure): StepResult | undefined {
  return names.map((name) => findFailure(pod, name)).find(Boolean);
}

function getContainerNames(containers: Container[] = []): string[] {
  return containers.map(({ name }) => name);
}

/** Argo runs these templates without a pod, so they have no exit code and their messages name no container. */
function isAgentTemplate({ runs }: PodLayout): boolean {
  return runs === 'http' || runs === 'plugin';
}

/** Returns the name of the container whose termination message contains the outputs. */
function findReportingContainer(pod: Pod, layout: PodLayout): string | undefined {
  if (layout.runs) return MAIN_CONTAINER;
  if (layout.argo) return layout.argo.executor;
  return getPodSpec(pod).containers.find(({ name }) => name === WAIT_CONTAINER)?.name;
}

function findInitFailure(pod: Pod, name: string): StepResult | undefined {
  return (name === INIT_CONTAINER || name === INPUTS_CONTAINER ? findExecutorFailure : findCommandFailure)(pod, name);
}

function findStartupFailure(pod: Pod, { sidecars }: PodLayout): StepResult | undefined {
  const spec = getPodSpec(pod);
  const initNames = getContainerNames(spec.initContainers?.filter(({ restartPolicy }) => restartPolicy !== 'Always'));
  const requiredNames = getContainerNames(listContainers(spec)).filter((name) => !sidecars?.includes(name));
  return findFirstFailure(pod, initNames, findInitFailure) ?? findFirstFailure(pod, requiredNames, findStartFailure);
}

function assessTemplate(pod: Pod, layout: PodLayout): StepResult {
  const { failure, message } = parseTaskOutcome(pod, MAIN_CONTAINER) ?? {};
  if (failure && isAgentTemplate(layout)) return failure;
  return findExecutorFailure(pod, MAIN_CONTAINER) ?? { phase: 'Succeeded', message };
}

/** Ignores interruptions. Returns undefined until the containers that determine the result have terminated. */
function assessContainers(pod: Pod, layout: PodLayout): StepResult | undefined {
  const startupFailure = findStartupFailure(pod, layout);
  if (startupFailure) return startupFailure;
  const mainNames = getMainContainerNames(layout);
  const reporterName = findReportingContainer(pod, layout);
  const commandFailure = findFirstFailure(pod, mainNames.toSorted(), findCommandFailure);
  // A failed container set does not wait for a member whose image cannot be pulled.
  const awaitedNames = mainNames.filter((name) => !(commandFailure && findContainerStatus(pod, name)?.state?.waiting));
  if (!awaitedNames.concat(reporterName ?? []).every((name) => getEffectiveTermination(pod, name))) return undefined;
  if (layout.runs) return assessTemplate(pod, layout);
  const sidecars = layout.sidecars ?? [];
  const executorFailure = reporterName ? findExecutorFailure(pod, reporterName) : undefined;
  // The executor stops the sidecars, so they are not awaited if it failed.
  if (!executorFailure && sidecars.some((name) => findContainerStatus(pod, name)?.state?.running)) return undefined;
  const failure = commandFailure ?? executorFailure ?? findFirstFailure(pod, sidecars, findSidecarFailure);
  if (failure) return failure;
  return layout.daemon ? { phase: 'Failed', message: 'the daemon ended by itself' } : { phase: 'Succeeded' };
}

/** Returns the time at which the step's last container terminated, excluding sidecars. */
function getFinishedAtMs(pod: Pod, layout: PodLayout): number {
  const names = [...getMainContainerNames(layout), WAIT_CONTAINER, ...getContainerNames(pod.spec?.initContainers)];
  const finishTimesMs = names.map((name) => Date.parse(findTermination(pod, name)?.finishedAt ?? '') || 0);
  return Math.max(...finishTimesMs) || Infinity;
}

function inferCompletedResult(pod: Pod, layout: PodLayout): StepResult {
  const failure = findFirstFailure(pod, getMainContainerNames(layout), findCommandFailure);
  if (failure) return failure;
  if (pod.status?.phase === 'Succeeded' && listContainerStatuses(pod).length === 0) return { phase: 'Succeeded' };
  const waitingStatus = listContainerStatuses(pod).find(({ state }) => state?.waiting);
  const message = waitingStatus
    ? `Pod failed before ${waitingStatus.name} container starts due to ${describeReason(waitingStatus.state?.waiting ?? {})}`
    : 'the pod terminated without reporting a container exit code';
  return { phase: 'Error', message };
}

function assessFinalResult(pod: Pod, layout: PodLayout, nowMs: number): StepResult | undefined {
  const containerResult = assessContainers(pod, layout);
  const finishedAtMs = containerResult ? getFinishedAtMs(pod, layout) : Infinity;
  const interruption = detectInterruption(pod);
  if (interruption) {
    if (containerResult && finishedAtMs < interruption.sinceMs) return containerResult;
    // A busy kubelet may report the final phase before the container terminations, which contain the outputs.
    const hasActiveContainer = hasLiveContainer(pod) || listContainerStatuses(pod).some(({ state }) => state?.running);
    return !hasActiveContainer || nowMs >= interruption.overdueAtMs ? interruption.result : undefined;
  }
  if (hasFinalPhase(pod)) return containerResult ?? inferCompletedResult(pod, layout);
  // A kubelet reports an eviction, shutdown or deadline only with the phase, after the containers that it killed.
  const mayHaveBeenKilled =
    containerResult?.phase !== 'Succeeded' || finishedAtMs >= (getActiveDeadlineMs(pod) ?? Infinity);
  return mayHaveBeenKilled && !hasLiveContainer(pod) ? undefined : containerResult;
}

function describePending(pod: Pod): string | undefined {
  const waitingStates = listContainerStatuses(pod).flatMap(({ state }) => state?.waiting ?? []);
  const schedulingCondition = pod.status?.conditions?.find(({ reason }) => reason === 'Unschedulable');
  const cause = waitingStates.find(({ message }) => message) ?? waitingStates[0] ?? schedulingCondition;
  return cause && describeReason(cause);
}

function buildActiveReport(pod: Pod, layout: PodLayout): PodReport {
  const statuses = pod.status?.containerStatuses ?? [];
  if (statuses.length === 0 || statuses.some(({ state }) => !state?.running && !state?.terminated)) {
    return { phase: 'Pending', message: describePending(pod) };
  }
  if (!layout.daemon) return { phase: 'Running' };
  return statuses.every(({ ready }) => ready) && pod.status?.podIP
    ? { phase: 'Running', daemonIp: pod.status.podIP }
    : { phase: 'Pending' };
}

/** In Argo an OOM kill also kills a member's executor, so its dependents fail by signal instead of exiting 64. */
function getFailedMemberPhase(pod: Pod, exitCode: number): StepResult['phase'] {
  const hasOomKill = listContainerStatuses(pod).some(({ state }) => state?.terminated?.reason === 'OOMKilled');
  return exitCode === EXECUTOR_EXIT_CODE && !hasOomKill ? 'Error' : 'Failed';
}

function assessMember(pod: Pod, name: string, result: StepResult | undefined): StepResult {
  const termination = getEffectiveTermination(pod, name);
  if (termination?.exitCode === 0) return { phase: 'Succeeded' };
  if (result?.lost) return { phase: 'Error', message: result.message };
  if (termination)
    return { phase: getFailedMemberPhase(pod, termination.exitCode), message: describeTermination(name, termination) };
  if (result) return { phase: 'Failed', message: result.message };
  return { phase: findContainerStatus(pod, name)?.state?.running ? 'Running' : 'Pending' };
}

function getExitCodeOutput(pod: Pod, layout: PodLayout): Outputs | undefined {
  const termination = getEffectiveTermination(pod, MAIN_CONTAINER);
  // For a container that it never observed, the kubelet reports a synthetic exit code.
  if (!termination || termination.reason === 'ContainerStatusUnknown' || isAgentTemplate(layout)) return undefined;
  return { exitCode: String(termination.exitCode) };
}

export function assessPodStatus(pod: Pod, nowMs: number): PodAssessment {
  const layout = parsePodLayout(pod);
  const result = assessFinalResult(pod, layout, nowMs);
  const report: PodReport = result ? { ...result } : buildActiveReport(pod, layout);
  const reporterName = findReportingContainer(pod, layout);
  const outcome = reporterName ? parseTaskOutcome(pod, reporterName) : undefined;
  const progress = outcome?.progress ?? pod.metadata.annotations?.[ANNOTATION.progress];
  if (isProgress(progress)) report.progress = progress;
  if (getPodSpec(pod).nodeName) report.hostNodeName = getPodSpec(pod).nodeName;
  if (layout.members) {
    report.containers = Object.fromEntries(layout.members.map((name) => [name, assessMember(pod, name, result)]));
  }
  if (!result) return { report, expiresAtMs: detectInterruption(pod)?.overdueAtMs };

  const exitCode = getExitCodeOutput(pod, layout);
  if (outcome?.outputs || exitCode) report.outputs = { ...outcome?.outputs, ...exitCode };
  report.resourcesDuration = computeResourcesDuration(pod);
  const preStartFailure = detectPreStartFailure(pod, layout);
  if (preStartFailure) report.falseStart = preStartFailure;
  if (layout.argo) return { report, taskResult: 'possible' };
  if (outcome?.inTaskResult) return { report, taskResult: 'required' };
  const { running, terminated } = (reporterName && findContainerStatus(pod, reporterName)?.state) || {};
  return !outcome && (running || terminated) ? { report, taskResult: 'possible' } : { report };
}
