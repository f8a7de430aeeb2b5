// Converts a session's successful status writes to events, metrics, spans and log lines. Replay writes nothing, and
// only one replica's write of a change can succeed, so nothing is reported twice.

import type { NodeStatus, Pod, Workflow, WorkflowSpec } from '../../api/index.ts';
import {
  ANNOTATION,
  CONTROLLER_ANNOTATION,
  TEMPORAL_NAMESPACE_ANNOTATION,
  TEMPORAL_WORKFLOW_ANNOTATION,
} from '../../api/labels.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { isFailurePhase, isTerminalPhase } from '../../api/status/node-phase.ts';
import { getDurationSeconds } from '../../api/status/timestamp.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import { formatWorkflowId } from '../../api/workflow.ts';
import type { StatusUpdate } from '../../engine/index.ts';
import { getEffectiveField } from '../../spec/effective-spec.ts';
import type { ActivityInput } from '../../temporal/contract.ts';
import type { StatusWrite } from '../session/machine/protocol.ts';
import { getElapsedSeconds, recordMetric } from '../shared/record-metric.ts';
import type { ControllerServices } from '../shared/services.ts';
import type { Baseline, DurationEstimator } from './duration-estimator.ts';
import type { EventQueue } from './event-queue.ts';
import { buildNodeEvent, buildTimeoutEvent, buildWorkflowEvent } from './events.ts';
import type { WorkflowReporter } from './ports.ts';
import type { WorkflowTracer } from './traces.ts';
import { listEnteredPhases, recordLockAcquisitions, recordPodTransition, recordWorkflowPhase } from './transitions.ts';
import type { WorkflowSamples } from './workflow-samples.ts';

const TRACE_ANNOTATION = 'workflows.argoproj.io/trace-id';

type Status = StatusUpdate['status'];

export interface ReporterServices extends ControllerServices {
  events: EventQueue;
  estimator: DurationEstimator;
  tracer?: WorkflowTracer;
  temporalNamespace: string;
  listOwnedPods(ownerUid: string): Pod[];
  /** Called on the first activity, because a session that fails earlier is never closed. */
  onOpened(): WorkflowSamples;
  onClosed(): void;
}

export class SessionReporter implements WorkflowReporter {
  /** As of the start of the current workflow task. */
  historyBytes?: number;
  unwrittenSinceMs?: number;
  private spec: Pick<WorkflowSpec, 'workflowTemplateRef' | 'activeDeadlineSeconds'> = {};
  private metadata: Workflow['metadata'] = {};
  private baseline?: Baseline;
  private samples?: WorkflowSamples;
  /** The last reported state of nodes that the object omits (a summary) or that a client can complete (Suspend). */
  private readonly reportedNodes = new Map<string, NodeStatus>();
  private readonly workflowRef: WorkflowRef;
  private readonly services: ReporterServices;

  constructor(workflowRef: WorkflowRef, services: ReporterServices) {
    this.workflowRef = workflowRef;
    this.services = services;
  }

  onWorkflowRead(workflow: Workflow): void {
    const { workflowTemplateRef, activeDeadlineSeconds } = workflow.spec ?? {};
    this.spec = { workflowTemplateRef, activeDeadlineSeconds };
    this.metadata = { uid: workflow.metadata.uid, annotations: workflow.metadata.annotations };
    this.services.estimator.addWorkflow(workflow);
  }

  onActivityStarted({ commands, update, snapshot, historyBytes }: ActivityInput): void {
    this.historyBytes = historyBytes;
    if (update || snapshot) this.unwrittenSinceMs ??= performance.now();
    if (snapshot) recordMetric('tiphys_run_takeovers_total');
    this.samples ??= this.services.onOpened();
    this.samples.addSamples(commands);
  }

  enrichUpdate(update: StatusUpdate): StatusUpdate {
    this.baseline ??= this.services.estimator.findBaseline(this.workflowRef.uid);
    const { baseline, workflowRef } = this;
    const { temporalNamespace, controllerNamespace, tracer } = this.services;
    const metadata = update.metadata && {
      ...update.metadata,
      annotations: {
        ...update.metadata.annotations,
        [TEMPORAL_WORKFLOW_ANNOTATION]: formatWorkflowId(workflowRef),
        [TEMPORAL_NAMESPACE_ANNOTATION]: temporalNamespace,
        [CONTROLLER_ANNOTATION]: controllerNamespace,
        ...(tracer && { [TRACE_ANNOTATION]: tracer.computeTraceId(workflowRef) }),
      },
    };
    if (!baseline) return { ...update, metadata };
    const nodes = update.nodes.map((node) => {
      const estimatedDuration = baseline.nodeSeconds.get(node.name.slice(workflowRef.name.length));
      return estimatedDuration ? { estimatedDuration, ...node } : node;
    });
    const estimate = baseline.durationSeconds ? { estimatedDuration: baseline.durationSeconds } : {};
    return { ...update, metadata, nodes, status: { ...update.status, ...estimate } };
  }

  markNodesReported(nodes: NodeStatus[]): void {
    for (const node of nodes) this.reportedNodes.set(node.id, node);
  }

  onStatusWritten({ nodes, statusBefore: oldStatus, status }: StatusWrite): void {
    if (this.unwrittenSinceMs !== undefined)
      recordMetric('tiphys_status_lag_seconds', {}, getElapsedSeconds(this.unwrittenSinceMs));
    this.unwrittenSinceMs = undefined;
    // A workflow that completed without nodes was rejected, or stopped while pending, so it never entered Running.
    const phases = listEnteredPhases(oldStatus.phase, status.phase).filter(
      (phase) => phase !== 'Running' || status.phase === 'Running' || nodes.length > 0,
    );
    for (const phase of phases) if (!isTerminalPhase(phase)) this.reportWorkflow(phase, status);
    const { getConfig, listOwnedPods } = this.services;
    const pods = getConfig().nodeEvents?.sendAsPod ? listOwnedPods(this.workflowRef.uid) : [];
    const podsByNodeId = new Map(pods.map((pod) => [pod.metadata.annotations?.[ANNOTATION.nodeId], pod]));
    for (const { before: oldNode, after: newNode } of nodes) {
      this.reportNode(this.reportedNodes.get(newNode.id) ?? oldNode, newNode, status, podsByNodeId.get(newNode.id));
    }
    recordLockAcquisitions(oldStatus, status);
    for (const phase of phases) if (isTerminalPhase(phase)) this.reportCompletion(phase, status);
  }

  close(): void {
    this.services.onClosed();
  }

  private reportNode(oldNode: NodeStatus | undefined, newNode: NodeStatus, status: Status, pod: Pod | undefined): void {
    const { getConfig, events, tracer } = this.services;
    const isNodeCompleted = isTerminalPhase(newNode.phase);
    if (newNode.type === 'Suspend' && !isNodeCompleted) this.reportedNodes.set(newNode.id, newNode);
    else this.reportedNodes.delete(newNode.id);
    const phases = listEnteredPhases(oldNode?.phase, newNode.phase);
    if (isNodeCompleted) this.samples?.onNodeCompleted(newNode.id, phases.length > 0);
    if (newNode.phase === 'Skipped' || newNode.phase === 'Omitted') return;
    recordPodTransition(this.workflowRef.namespace, oldNode, newNode);
    if (isNodeCompleted && phases.length > 0) tracer?.emitNodeSpan(this.workflowRef, status, newNode);
    if (getConfig().nodeEvents?.enabled === false) return;
    for (const phase of phases)
      if (phase !== 'Pending') events.add(buildNodeEvent(this.workflowRef, newNode, phase, pod), 'node');
  }

  private reportWorkflow(phase: string, status: Status): void {
    const { getConfig, events, log } = this.services;
    recordWorkflowPhase(this.workflowRef.namespace, this.spec, phase, status);
    if (phase === 'Running') log.info(this.workflowRef, 'workflow started');
    if (getConfig().workflowEvents?.enabled === false) return;
    if (isFailurePhase(phase) && this.hasTimedOut(status)) events.add(buildTimeoutEvent(this.workflowRef), 'workflow');
    const event = buildWorkflowEvent(this.workflowRef, phase, status.message ?? '');
    if (event) events.add(event, 'workflow');
  }

  private reportCompletion(phase: string, status: Status): void {
    const { log, tracer } = this.services;
    this.reportWorkflow(phase, status);
    this.samples?.onNodeCompleted(WORKFLOW_NODE, true);
    if (this.historyBytes !== undefined) recordMetric('tiphys_history_bytes', {}, this.historyBytes);
    tracer?.emitWorkflowSpan(this.workflowRef, status);
    const outcome = { phase, seconds: getDurationSeconds(status), cause: status.message ?? undefined };
    const traceId = tracer?.computeTraceId(this.workflowRef);
    log.info({ ...this.workflowRef, ...outcome, traceId }, 'workflow ended');
  }

  private hasTimedOut(status: Status): boolean {
    const storedWorkflowTemplateSpec = status.storedWorkflowTemplateSpec ?? undefined;
    const workflow = { metadata: this.metadata, spec: this.spec, status: { storedWorkflowTemplateSpec } };
    const defaults = this.services.getConfig().workflowDefaults?.spec;
    const deadlineSeconds = getEffectiveField(workflow, 'activeDeadlineSeconds', defaults);
    return typeof deadlineSeconds === 'number' && !!status.startedAt && getDurationSeconds(status) >= deadlineSeconds;
  }
}
