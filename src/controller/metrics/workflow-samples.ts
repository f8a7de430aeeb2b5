// One workflow's custom metrics. A sample is recorded after the status write that completes its node. Only one such
// write can succeed, however often and on whichever replica the workflow task is retried.

import type { WorkflowRef } from '../../api/workflow.ts';
import type { Command, MetricSample } from '../../engine/index.ts';
import type { CustomMetrics } from './custom-metrics.ts';

export class WorkflowSamples {
  /** Both maps are keyed by node ID. */
  private readonly pendingSamples = new Map<string, MetricSample[]>();
  private readonly realtimeStopCallbacks = new Map<string, ((() => void) | undefined)[]>();
  private readonly workflowRef: WorkflowRef;
  private readonly metrics: CustomMetrics;

  constructor(workflowRef: WorkflowRef, metrics: CustomMetrics) {
    this.workflowRef = workflowRef;
    this.metrics = metrics;
  }

  /** All samples of a node arrive in one batch, so those of a later batch are duplicates and replace them. */
  addSamples(commands: Command[]): void {
    const completionSamples = new Map<string, MetricSample[]>();
    const realtimeSamples = new Map<string, MetricSample[]>();
    for (const command of commands) {
      if (command.kind !== 'recordMetric') continue;
      const batch = command.sample.value.kind === 'clock' ? realtimeSamples : completionSamples;
      batch.getOrInsert(command.node, []).push(command.sample);
    }
    for (const [nodeId, samples] of completionSamples) this.pendingSamples.set(nodeId, samples);
    for (const [nodeId, samples] of realtimeSamples) {
      this.stopNodeGauges(nodeId);
      const stopCallbacks = samples.map((sample) => this.metrics.recordSample(this.workflowRef, sample));
      this.realtimeStopCallbacks.set(nodeId, stopCallbacks);
    }
  }

  /** `isNewlyCompleted` is false if the persisted node was already completed. */
  onNodeCompleted(nodeId: string, isNewlyCompleted: boolean): void {
    if (isNewlyCompleted)
      for (const sample of this.pendingSamples.get(nodeId) ?? []) this.metrics.recordSample(this.workflowRef, sample);
    this.pendingSamples.delete(nodeId);
    this.stopNodeGauges(nodeId);
  }

  /** For nodes whose completion another replica persisted. */
  stopRealtimeGauges(isCompleted: (nodeId: string) => boolean): void {
    for (const nodeId of this.realtimeStopCallbacks.keys()) if (isCompleted(nodeId)) this.stopNodeGauges(nodeId);
  }

  private stopNodeGauges(nodeId: string): void {
    for (const stopGauge of this.realtimeStopCallbacks.get(nodeId) ?? []) stopGauge?.();
    this.realtimeStopCallbacks.delete(nodeId);
  }
}
