// Wires events, metrics, traces and duration estimates.

import manifest from '../../../package.json' with { type: 'json' };
import type { Cluster } from '../../api/cluster.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { Workflow, WorkflowStatus } from '../../api/index.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { getIdentity, isCompleted, type WorkflowRef } from '../../api/workflow.ts';
import { getElapsedSeconds } from '../shared/record-metric.ts';
import type { ControllerServices } from '../shared/services.ts';
import { fetchBacklogSamples } from './backlog.ts';
import { CustomMetrics } from './custom-metrics.ts';
import type { GaugeSample } from './definitions.ts';
import { DurationEstimator } from './duration-estimator.ts';
import { EventQueue } from './event-queue.ts';
import { buildCancellationEvent } from './events.ts';
import { instrumentCluster } from './instrumented-cluster.ts';
import type { Observability, ObservedComponents, WorkflowReporter } from './ports.ts';
import { MetricRegistry } from './registry.ts';
import { SessionReporter } from './reporter.ts';
import type { WorkflowTracer } from './traces.ts';
import { WorkflowGauges } from './workflow-gauges.ts';
import { WorkflowSamples } from './workflow-samples.ts';

function isTracingEnabled(): boolean {
  const { env } = process;
  const hasEndpoint = Boolean(env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT);
  return hasEndpoint && env.OTEL_SDK_DISABLED?.toLowerCase() !== 'true' && env.OTEL_TRACES_EXPORTER !== 'none';
}

/** @throws UserError if the environment specifies an unknown OTLP protocol. */
export async function startObservability(services: ControllerServices): Promise<Observability> {
  const tracer = isTracingEnabled() ? await (await import('./traces.ts')).WorkflowTracer.create() : undefined;
  return new ObservabilityService(services, tracer);
}

class ObservabilityService implements Observability {
  readonly cluster: Cluster;
  private readonly registry: MetricRegistry;
  private readonly customMetrics: CustomMetrics;
  private readonly events: EventQueue;
  private readonly gauges = new WorkflowGauges();
  private readonly estimator = new DurationEstimator();
  private readonly reporters = new Set<SessionReporter>();
  /** The samples outlive a session, which may be replaced before its last changes are written. */
  private readonly samplesByUid = new Map<string, WorkflowSamples>();
  private components?: ObservedComponents;
  private isReady = false;
  private readonly services: ControllerServices;
  private readonly tracer: WorkflowTracer | undefined;

  constructor(services: ControllerServices, tracer: WorkflowTracer | undefined) {
    this.services = services;
    this.tracer = tracer;
    this.cluster = instrumentCluster(services.cluster);
    this.registry = new MetricRegistry(services.getConfig);
    this.customMetrics = new CustomMetrics(services);
    this.events = new EventQueue(this.cluster, services.log);
  }

  attachComponents(components: ObservedComponents): void {
    this.components = components;
  }

  setReady(isReady: boolean): void {
    this.isReady = isReady;
  }

  createReporter(workflowRef: WorkflowRef): WorkflowReporter {
    const reporter: SessionReporter = new SessionReporter(workflowRef, {
      ...this.services,
      events: this.events,
      estimator: this.estimator,
      tracer: this.tracer,
      temporalNamespace: this.components?.temporal.client.options.namespace ?? '',
      listOwnedPods: (uid) => this.components?.podInformer.listOwnedPods(uid) ?? [],
      onOpened: (): WorkflowSamples => {
        this.reporters.add(reporter);
        return this.samplesByUid.getOrInsert(workflowRef.uid, new WorkflowSamples(workflowRef, this.customMetrics));
      },
      onClosed: (): void => {
        this.reporters.delete(reporter);
        // An activity can run after the watch has reported the workflow's completion.
        if (!this.gauges.isIncomplete(workflowRef.uid)) this.releaseWorkflow(workflowRef.uid);
      },
    });
    return reporter;
  }

  onCancellationRequested(workflowRef: WorkflowRef, rejectionCause?: string): void {
    this.events.add(buildCancellationEvent(workflowRef, rejectionCause), 'workflow');
  }

  onWorkflowRejected(workflow: Workflow, status: Pick<WorkflowStatus, 'phase' | 'message'>): void {
    const reporter = this.createReporter(getIdentity(workflow));
    reporter.onWorkflowRead(workflow);
    reporter.onStatusWritten({ nodes: [], statusBefore: { phase: workflow.status?.phase }, status });
    reporter.close();
  }

  onWorkflowChanged(workflow: Workflow): void {
    const workflowRef = getIdentity(workflow);
    this.gauges.updateWorkflow(workflow);
    if (isCompleted(workflow)) {
      this.releaseWorkflow(workflowRef.uid);
      this.estimator.updateBaselines(workflow, this.components?.persistence).catch((error) => {
        this.services.log.debug({ ...workflowRef, cause: getErrorMessage(error) }, 'cannot read the node durations');
      });
    } else {
      this.estimator.addWorkflow(workflow);
      const isNodeCompleted = (nodeId: string): boolean =>
        nodeId !== WORKFLOW_NODE && isTerminalPhase(workflow.status?.nodes?.[nodeId]?.phase);
      this.samplesByUid.get(workflowRef.uid)?.stopRealtimeGauges(isNodeCompleted);
    }
  }

  onWorkflowRemoved({ uid }: WorkflowRef): void {
    this.gauges.removeWorkflow(uid);
    this.releaseWorkflow(uid);
  }

  async renderMetrics(): Promise<string> {
    let samples = this.collectReplicaSamples();
    // Until the watches have synced, the cluster-wide gauges would be too low.
    if (this.isReady && this.components) {
      const { temporal, podInformer } = this.components;
      const backlogSamples = await fetchBacklogSamples(temporal.client, temporal.taskQueue);
      samples = [...samples, ...backlogSamples, ...this.gauges.collectSamples(podInformer.listPods())];
    }
    return this.registry.renderMetrics(samples, this.customMetrics.collectFamilies());
  }

  async stop(): Promise<void> {
    const logExportError = (error: unknown): void =>
      this.services.log.warn({ cause: getErrorMessage(error) }, 'cannot export spans');
    await Promise.all([this.events.stop(), this.tracer?.stop().catch(logExportError)]);
    this.registry.stop();
  }

  /** The watch event of the last write can precede its response. The reporter still references the samples then. */
  private releaseWorkflow(uid: string): void {
    this.samplesByUid.get(uid)?.stopRealtimeGauges(() => true);
    this.samplesByUid.delete(uid);
    this.estimator.removeWorkflow(uid);
  }

  private collectReplicaSamples(): GaugeSample[] {
    let [historyBytes, lagSeconds] = [0, 0];
    for (const { historyBytes: bytes = 0, unwrittenSinceMs } of this.reporters) {
      historyBytes = Math.max(historyBytes, bytes);
      if (unwrittenSinceMs !== undefined) lagSeconds = Math.max(lagSeconds, getElapsedSeconds(unwrittenSinceMs));
    }
    return [
      ['is_leader', 1],
      ['version', 1, { version: manifest.version, platform: `${process.platform}/${process.arch}`, compiler: 'node' }],
      ['tiphys_largest_history_bytes', historyBytes],
      ['tiphys_oldest_unwritten_status_seconds', lagSeconds],
      ['tiphys_resident_memory_bytes', process.memoryUsage.rss()],
    ];
  }
}
