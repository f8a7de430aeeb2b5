import type { Logger } from 'pino';
import type { PodReport, PodRequest } from '../../api/attempt.ts';
import type { Clock } from '../../api/clock.ts';
import type { Pod } from '../../api/index.ts';
import type { TemporalAttempt, TemporalStepRequest } from '../../api/temporal-step.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import type { RequestResult } from '../../engine/index.ts';
import type { Persistence } from '../../storage/database/index.ts';
import type { StepListener } from '../../temporal/steps/step-watcher.ts';
import type { Observability } from '../metrics/ports.ts';
import type { RequestServices } from './adapters/requests.ts';
import type { LockReply, LockUpdate, StartResult, StepStart } from './machine/protocol.ts';
import type { SharedResources } from './shared-resources.ts';

/** Runs the steps of one workflow. Every method is idempotent. */
export interface StepExecutor {
  /** A `later` result with `isWatched` means that the step is blocked until `isBlocked` returns false. */
  start(step: StepStart): Promise<StartResult>;
  /** Returns the pod of a step that was started earlier, or undefined if it no longer exists. */
  attach(podName: string): Promise<Pod | undefined>;
  stop(podName: string): void;
  /** Releases the pods of `nodeIds`, whose results are durable, and returns their names. */
  release(nodeIds: Set<string>): string[];
  isBlocked(request: PodRequest, isDrainExempt: boolean): Promise<boolean>;
  findCachedPod(podName: string): Pod | undefined;
  readReport(pod: Pod): Promise<PodReport>;
  /** Resolves once clients can read the logs of every step that has run, or after a timeout. */
  waitForLogs(): Promise<void>;
}

/** Runs the Temporal steps of one workflow. `start` and `stop` are idempotent. */
export interface TemporalStepExecutor {
  start(request: TemporalStepRequest, isDrainExempt: boolean): Promise<RequestResult>;
  /** Reports each change of an attempt that was started, until its final report or `close`. */
  watch(attempt: TemporalAttempt, listener: Omit<StepListener, 'signal'>): void;
  stop(attempt: TemporalAttempt): void;
  close(): void;
}

export interface LockPort {
  hasParallelismLimit(): boolean;
  /** Returns true once after the workflow's locks and the lock manager's were found to differ. */
  takeResyncRequest(): boolean;
  send(update: LockUpdate): Promise<LockReply>;
  /** Releases all of the workflow's locks if it has completed or was deleted. */
  scheduleRelease(): void;
}

export interface SessionPorts extends RequestServices {
  clock: Clock;
  log: Logger;
  /** Set if node offloading is configured. */
  persistence?: Persistence;
  observability?: Pick<Observability, 'createReporter'>;
  resources: SharedResources;
  createStepExecutor(workflowRef: WorkflowRef): StepExecutor;
  createTemporalStepExecutor(workflowRef: WorkflowRef): TemporalStepExecutor;
  createLockPort(workflowRef: WorkflowRef): LockPort;
  signalWorkflow(workflowRef: WorkflowRef): void;
}

export interface SessionHost {
  getBatchDelayMs(): number;
  onCommandsExecuted(): void;
  onClosed(): void;
}
