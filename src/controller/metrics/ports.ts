// The interfaces through which other components use observability. A local run does not load their implementation.

import type { Client } from '@temporalio/client';
import type { Cluster } from '../../api/cluster.ts';
import type { NodeStatus, Pod, Workflow, WorkflowStatus } from '../../api/index.ts';
import type { WorkflowObserver, WorkflowRef } from '../../api/workflow.ts';
import type { StatusUpdate } from '../../engine/index.ts';
import type { Persistence } from '../../storage/database/index.ts';
import type { ActivityInput } from '../../temporal/contract.ts';
import type { StatusWrite } from '../session/machine/protocol.ts';

/** Reports on one session of one workflow. */
export interface WorkflowReporter {
  onWorkflowRead(workflow: Workflow): void;
  /** Call before any status update of this activity is written. */
  onActivityStarted(input: ActivityInput): void;
  /** Adds the duration estimates, and the annotations that link to Temporal and to the trace. */
  enrichUpdate(update: StatusUpdate): StatusUpdate;
  /** For a takeover of a workflow whose status is a summary, which does not show the nodes that were reported. */
  markNodesReported(nodes: NodeStatus[]): void;
  /** Call before the pods of completed nodes are released. */
  onStatusWritten(write: StatusWrite): void;
  close(): void;
}

export interface ObservedComponents {
  temporal: { client: Client; taskQueue: string };
  podInformer: { listOwnedPods(ownerUid: string): Pod[]; listPods(): Iterable<Pod> };
  persistence?: Persistence;
}

export interface Observability extends WorkflowObserver {
  /** The instrumented version of `ControllerServices.cluster`. */
  readonly cluster: Cluster;
  /** Call before any workflow is processed. */
  attachComponents(components: ObservedComponents): void;
  setReady(isReady: boolean): void;
  /** Returns the Prometheus text format. */
  renderMetrics(): Promise<string>;
  createReporter(workflowRef: WorkflowRef): WorkflowReporter;
  onCancellationRequested(workflowRef: WorkflowRef, rejectionCause?: string): void;
  /** Call after the rejection is persisted. */
  onWorkflowRejected(workflow: Workflow, status: Pick<WorkflowStatus, 'phase' | 'message'>): void;
}
