// Signals each open Nexus operation whose Workflow is not running, and removes the finalizer once it has closed.
import type { Client } from '@temporalio/client';
import type { Cluster } from '../../api/cluster.ts';
import type { Workflow } from '../../api/index.ts';
import { hasNexusFinalizer, isNexusWorkflow, removeNexusFinalizer } from '../../api/nexus.ts';
import { getIdentity, isCompleted, type WorkflowObserver, type WorkflowRef } from '../../api/workflow.ts';
import { formatOperationId, parseOperationId } from '../../temporal/nexus/contract.ts';
import { listOpenOperationIds, signalIdleOperation } from '../../temporal/nexus/operation-client.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkQueue } from '../shared/work-queue.ts';

const MAX_CONCURRENT_CHECKS = 8;
const MIN_CHECK_DELAY_MS = 250;
const MAX_CHECK_DELAY_MS = 30_000;
const RESYNC_INTERVAL_MS = 30_000;
const RESYNC_INTERVAL_MS_PER_OPERATION = 20;

export class NexusReconciler implements WorkflowObserver {
  /** The IDs of the operations whose Workflows are running. */
  private readonly runningIds = new Set<string>();
  private readonly checkCountsById = new Map<string, number>();
  private readonly checkQueue: WorkQueue;
  private readonly resyncQueue: WorkQueue;
  private readonly cluster: Cluster;
  private readonly client: Client;

  constructor({ cluster, log }: ControllerServices, client: Client) {
    this.cluster = cluster;
    this.client = client;
    const checkLog = log.child({ task: 'check a Nexus operation' });
    this.checkQueue = new WorkQueue((id) => this.checkOperation(id), MAX_CONCURRENT_CHECKS, checkLog);
    const resyncLog = log.child({ task: 'list Nexus operations' });
    this.resyncQueue = new WorkQueue((taskQueue) => this.resyncOperations(taskQueue), 1, resyncLog);
  }

  onWorkflowChanged(workflow: Workflow): void {
    const operationId = formatOperationId(getIdentity(workflow));
    if (isNexusWorkflow(workflow) && !isCompleted(workflow) && !workflow.metadata.deletionTimestamp)
      this.runningIds.add(operationId);
    else if (this.runningIds.delete(operationId) || hasNexusFinalizer(workflow)) this.checkQueue.add(operationId);
  }

  onWorkflowRemoved(workflowRef: WorkflowRef): void {
    const operationId = formatOperationId(workflowRef);
    if (this.runningIds.delete(operationId)) this.checkQueue.add(operationId);
  }

  /** Finds the Workflows that lost their finalizer while no watch was open. Call once the watch has synced. */
  startResync(taskQueue: string): void {
    this.resyncQueue.add(taskQueue);
  }

  async stop(): Promise<void> {
    await Promise.all([this.checkQueue.stop(), this.resyncQueue.stop()]);
  }

  private async resyncOperations(taskQueue: string): Promise<void> {
    for await (const operationId of listOpenOperationIds(this.client, taskQueue)) this.checkQueue.add(operationId);
    this.resyncQueue.addAfter(taskQueue, RESYNC_INTERVAL_MS + this.runningIds.size * RESYNC_INTERVAL_MS_PER_OPERATION);
  }

  /** Repeats, with backoff, until the operation has closed or its Workflow is running. */
  private async checkOperation(operationId: string): Promise<void> {
    const checkCount = this.checkCountsById.get(operationId) ?? 0;
    this.checkCountsById.delete(operationId);
    const key = parseOperationId(operationId);
    if (!key || this.runningIds.has(operationId)) return;
    const isOpen = await signalIdleOperation(this.client, operationId);
    if (!isOpen) return removeNexusFinalizer(this.cluster, key);
    this.checkCountsById.set(operationId, checkCount + 1);
    this.checkQueue.addAfter(operationId, Math.min(MIN_CHECK_DELAY_MS * 2 ** checkCount, MAX_CHECK_DELAY_MS));
  }
}
