// Temporal steps: templates with `plugin.temporal`. The engine's state and histories store these keys.
import type { AttemptPhase } from './attempt.ts';
import type { Template } from './index.ts';

/** Temporal detects a lost activity task or worker only by a timeout, so an activity with no other gets this one. */
export const DEFAULT_ACTIVITY_TIMEOUT_MS = 3_600_000;

/** The workflow, activity or Nexus operation that a step runs. */
export type Callee =
  | { kind: 'workflow'; name: string; taskQueue: string; workflowId?: string }
  | { kind: 'activity'; name: string; taskQueue: string; heartbeatTimeoutMs?: number; timeoutMs?: number }
  | { kind: 'nexus'; name: string; endpoint: string; service: string };

/** One attempt of a Temporal step. In a workflow, `nodeName` and `retryId` identify its one execution. */
export interface TemporalAttempt {
  nodeId: string;
  nodeName: string;
  /** Changes with each `argo retry`, which reuses node names. */
  retryId?: string;
  /** The Temporal namespace. Defaults to the controller's. */
  namespace?: string;
  callee: Callee;
}

export interface TemporalStepRequest {
  attempt: TemporalAttempt;
  /** Each argument as JSON text. */
  args: string[];
}

export interface TemporalStepReport {
  phase: AttemptPhase;
  message?: string;
  /** Valid JSON text. Set if `phase` is Succeeded. */
  resultJson?: string;
}

export function isTemporalStep(template: Template | undefined): boolean {
  return template?.plugin?.temporal !== undefined;
}

/** Returns the task queue, or the Nexus endpoint. */
export function getCalleeAddress(callee: Callee): string {
  return callee.kind === 'nexus' ? callee.endpoint : callee.taskQueue;
}

export function describeCallee(callee: Callee): string {
  return callee.kind === 'nexus'
    ? `Nexus operation ${callee.service}/${callee.name} at endpoint ${callee.endpoint}`
    : `${callee.kind} ${callee.name} on task queue ${callee.taskQueue}`;
}
