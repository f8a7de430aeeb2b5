import type { PodReport, PodRequest } from '../../../api/attempt.ts';
import type { NodeStatus, Pod, Workflow } from '../../../api/index.ts';
import type { TemporalAttempt, TemporalStepReport, TemporalStepRequest } from '../../../api/temporal-step.ts';
import type { AddedMetadata, Command, Event, Request, RequestResult, StatusUpdate } from '../../../engine/index.ts';
import type { LockMessage, WorkflowLockState } from '../../../locks/protocol.ts';
import type { DecodedNodes, EncodedStatus, StatusChange } from '../../../storage/nodes/status-encoder.ts';
import type { ActivityInput, ActivityResult } from '../../../temporal/contract.ts';

export type TimerName = 'poll' | 'watchdog' | 'statusDebounce' | 'statusRetry' | 'reportRetry' | 'blockedSteps';
export type AcquireCommand = Extract<Command, { kind: 'acquireLocks' }>;

export interface ActivityStart extends ActivityInput {
  /** How long the activity may hold its worker slot while it waits for a running step. */
  longPollTimeoutMs: number;
  hasParallelismLimit: boolean;
  isLockResyncRequired: boolean;
  memoryEvent?: Event;
}

/** The lock port omits the `pods` that have terminated. */
export interface LockUpdate extends Pick<LockMessage, 'releases' | 'end'> {
  requests: AcquireCommand[];
}

export interface LockReply extends WorkflowLockState {
  /** By node ID: why the limit of one of the node's locks is invalid. */
  limitErrors: Map<string, string>;
}

export interface StepStart {
  request: PodRequest;
  /** Argo cannot continue from a chunked status, so a drain lets such a workflow complete. */
  isDrainExempt: boolean;
  confirmedAtMs: number;
  takeoverAtMs?: number;
}

export type StartResult = { kind: 'created' | 'adopted'; uid: string } | RequestResult;

export interface StatusWrite {
  nodes: { before?: NodeStatus; after: NodeStatus }[];
  statusBefore: StatusUpdate['status'];
  status: StatusUpdate['status'];
}

export type StatusInput =
  | { kind: 'objectRead'; workflow: Workflow | undefined }
  | { kind: 'nodesDecoded'; workflow: Workflow; decodedNodes: DecodedNodes }
  | { kind: 'statusEncoded'; encodedStatus: EncodedStatus }
  | { kind: 'statusWritten'; encodedStatus: EncodedStatus; resourceVersion: string | undefined }
  | { kind: 'metadataWritten' }
  | { kind: 'workflowFailed' };

export type SessionInput =
  | StatusInput
  /** The engine starts from `workflow`. Without `timeoutMs`, the first activity follows immediately. */
  | { kind: 'opened'; workflow: Workflow; decodedNodes: DecodedNodes; readAtMs: number; timeoutMs?: number }
  | { kind: 'activityStarted'; activity: ActivityStart }
  /** From the watch. `resourceVersion` is undefined if the Workflow was deleted. */
  | { kind: 'objectChanged'; resourceVersion: string | undefined }
  | { kind: 'podChanged'; pod: Pod; isDeleted: boolean }
  | { kind: 'memoryGranted'; event: Event }
  /** `cachedPod` is the watch's version of the pod when the input is dispatched. */
  | { kind: 'stepStarted'; index: number; nodeId: string; request: PodRequest; result: StartResult; cachedPod?: Pod }
  | { kind: 'stepAttached'; nodeId: string; podName: string; pod: Pod | undefined; cachedPod?: Pod }
  | { kind: 'stepChecked'; nodeId: string; isBlocked: boolean }
  | { kind: 'stepsReleased'; podNames: string[] }
  /** A completion may be delayed by `batchDelayMs`, to share an activity result with those of other steps. */
  | { kind: 'reportRead'; pod: Pod; report: PodReport; batchDelayMs: number }
  | { kind: 'temporalStepStarted'; index: number; attempt: TemporalAttempt; result: RequestResult }
  | { kind: 'temporalStepChanged'; nodeId: string; report: TemporalStepReport }
  | { kind: 'requestCompleted'; index: number; nodeId: string; result: RequestResult }
  | { kind: 'lockReplied'; reply: LockReply }
  | { kind: 'waitCompleted' }
  | { kind: 'effectFailed'; effect: Effect; error: unknown }
  | { kind: 'timerFired'; timer: TimerName }
  /** Ends the long poll, so that the workflow becomes idle with its status persisted. */
  | { kind: 'shutdown' }
  | { kind: 'evicted' };

export type Effect =
  | { kind: 'readObject' }
  | { kind: 'decodeNodes'; workflow: Workflow }
  | ({ kind: 'encodeStatus' } & StatusChange)
  | { kind: 'patchStatus'; patch: object; encodedStatus: EncodedStatus }
  | { kind: 'patchMetadataEntries'; metadata: AddedMetadata }
  | { kind: 'failWorkflow'; workflow: Workflow; cause: string }
  | { kind: 'commitStatus'; encodedStatus: EncodedStatus; write: StatusWrite }
  | { kind: 'markNodesReported'; nodes: NodeStatus[] }
  /** `index` is the position of the request's result in the activity result. */
  | ({ kind: 'startStep'; index: number; nodeId: string } & StepStart)
  | {
      kind: 'executeRequest';
      index: number;
      nodeId: string;
      request: Exclude<Request, { kind: 'launchPod' | 'startTemporalStep' }>;
    }
  | { kind: 'startTemporalStep'; index: number; request: TemporalStepRequest; isDrainExempt: boolean }
  | { kind: 'watchTemporalStep' | 'stopTemporalStep'; attempt: TemporalAttempt }
  | { kind: 'attachStep'; nodeId: string; podName: string }
  | { kind: 'checkStep'; nodeId: string; request: PodRequest; isDrainExempt: boolean }
  | { kind: 'stopStep'; podName: string }
  | { kind: 'releaseSteps'; nodeIds: Set<string> }
  | { kind: 'readReport'; pod: Pod }
  | ({ kind: 'sendLockUpdate' } & LockUpdate)
  /** Replaces the timer of that name. An undefined `atMs` cancels it. */
  | { kind: 'setTimer'; timer: TimerName; atMs: number | undefined }
  | { kind: 'logWarning'; text: string; error: unknown; podName?: string }
  | { kind: 'completeActivity'; result: ActivityResult }
  | { kind: 'failActivity'; error: unknown }
  | { kind: 'waitForLogs' | 'waitForThread' | 'reportCommandsExecuted' | 'scheduleLockRelease' }
  | { kind: 'signalWorkflow' | 'closeSession' };
