// Maps a container's termination to the result of its step.
import type { PodReport } from '../../api/attempt.ts';
import type { Pod, ContainerStateTerminated as Termination } from '../../api/index.ts';
import { findContainerStatus, findTermination } from '../containers.ts';
import { EXECUTOR_EXIT_CODE, type TaskOutcome, WAIT_CONTAINER } from '../executor-contract.ts';
import { SHIM_BUSYBOX } from '../paths.ts';

export type StepResult = Pick<PodReport, 'phase' | 'message' | 'lost'>;

/** The reasons that containerd, Docker and CRI-O report if a container's first process cannot be created. */
const START_FAILURE_REASONS = ['StartError', 'ContainerCannotRun', 'CreateContainerError'];
const EXEC_ERROR_PATTERN = /(exec: |executable file ).*(not found|no such file|permission denied|is a directory).*/i;
/** The exit codes of a sidecar that the executor stopped. */
const SIGNALLED_EXIT_CODES = [137, 143];

/** Maps a command that cannot be executed to Argo's exit code 64, even if the container has no shim. */
export function getEffectiveTermination(pod: Pod, name: string): Termination | undefined {
  const { terminated, waiting } = findContainerStatus(pod, name)?.state ?? {};
  const { reason = '', message = '' } = terminated ?? waiting ?? {};
  const execError = START_FAILURE_REASONS.includes(reason) && EXEC_ERROR_PATTERN.exec(message)?.[0];
  if (!execError || message.includes(SHIM_BUSYBOX)) return terminated;
  return { ...terminated, exitCode: EXECUTOR_EXIT_CODE, reason: 'Error', message: execError };
}

export function describeTermination(name: string, { reason, exitCode, message }: Termination): string {
  return `${name}: ${reason ?? 'Error'} (exit code ${exitCode})${message ? `: ${message}` : ''}`;
}

export function describeReason({ reason, message }: { reason?: string; message?: string }): string {
  return [reason, message].filter(Boolean).join(': ');
}

/** Returns true if the container failed to start because the shim had not been installed. */
export function isShimMissing(pod: Pod, name: string): boolean {
  const { reason = '', message = '' } = findTermination(pod, name) ?? {};
  return START_FAILURE_REASONS.includes(reason) && message.includes(SHIM_BUSYBOX);
}

/** Returns a result if the container can never run, although its pod would wait for it indefinitely. */
export function findStartFailure(pod: Pod, name: string): StepResult | undefined {
  const { terminated, waiting } = findContainerStatus(pod, name)?.state ?? {};
  if (waiting?.reason === 'InvalidImageName') return { phase: 'Error', message: `${name}: ${describeReason(waiting)}` };
  // The shim may have been killed before it created its `alive` pipe, and the executor would wait for it.
  if (terminated?.reason === 'OOMKilled' && terminated.startedAt === terminated.finishedAt) {
    return findCommandFailure(pod, name);
  }
  if (!terminated || !START_FAILURE_REASONS.includes(terminated.reason ?? '')) return undefined;
  if (!isShimMissing(pod, name)) {
    return { phase: 'Failed', message: describeTermination(name, getEffectiveTermination(pod, name) ?? terminated) };
  }
  // The kubelet started this container without `wait`. The step has not run, so a retry is always safe.
  const executorState = findContainerStatus(pod, WAIT_CONTAINER)?.state;
  const cause = describeReason(executorState?.waiting ?? executorState?.terminated ?? terminated);
  return { phase: 'Error', message: `the executor did not start before ${name}: ${cause}`, lost: true };
}

export function findCommandFailure(pod: Pod, name: string): StepResult | undefined {
  const termination = getEffectiveTermination(pod, name);
  return termination?.exitCode ? { phase: 'Failed', message: describeTermination(name, termination) } : undefined;
}

export function findSidecarFailure(pod: Pod, name: string): StepResult | undefined {
  const wasStopped = SIGNALLED_EXIT_CODES.includes(findTermination(pod, name)?.exitCode ?? 0);
  return wasStopped ? undefined : findCommandFailure(pod, name);
}

/** Parses the executor's termination message. A container runtime may prefix the JSON with its own text. */
export function parseTaskOutcome(pod: Pod, name: string): TaskOutcome | undefined {
  const message = findTermination(pod, name)?.message ?? '';
  const jsonIndex = message.indexOf('{');
  if (jsonIndex < 0) return undefined;
  try {
    return JSON.parse(message.slice(jsonIndex));
  } catch {
    return { failure: { phase: 'Error', message: `the executor's report is truncated: ${message.slice(0, 200)}` } };
  }
}

export function findExecutorFailure(pod: Pod, name: string): StepResult | undefined {
  const termination = findTermination(pod, name);
  const failure = parseTaskOutcome(pod, name)?.failure;
  if (!termination || !(failure || termination.exitCode)) return undefined;
  const message = describeTermination(name, { ...termination, message: (failure ?? termination).message });
  return { phase: failure?.phase ?? 'Error', message };
}
