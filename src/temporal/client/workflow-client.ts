// Starts, signals and lists the Temporal workflows of Argo Workflows.
import type { WorkflowExecutionDescription, WorkflowStartOptions } from '@temporalio/client';
import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { formatWorkflowId, parseWorkflowId, type WorkflowRef } from '../../api/workflow.ts';
import {
  type AdmittedWorkflow,
  POLL_SIGNAL,
  RUN_WORKFLOW_TYPE,
  SUMMARY_PREFIX,
  type WorkflowInput,
} from '../contract.ts';
import { buildInitialSearchAttributes } from '../visibility/search-attributes.ts';
import { sanitizeName } from '../visibility/step-names.ts';
import { ignoreNotFound } from './history-events.ts';
import { computeSignalOutcome, type SignalOutcome } from './signal-outcome.ts';
import { buildOpenWorkflowsQuery, listReplicas } from './task-queue.ts';

const HANDOVER_TIMEOUT_MS = 2000;
/** In batches of events. An older signal has been followed by other work. */
const SIGNAL_SEARCH_PAGE_SIZE = 8;

/** A `spec.priority` of at least this magnitude maps to Temporal's first or last priority. */
const EXTREME_PRIORITY = 100;
/** Temporal rejects a longer key. Only a local run can have a longer namespace. */
const MAX_FAIRNESS_KEY_BYTES = 64;

/** Argo serves a higher priority first. Temporal's keys are 1 to 5, the lowest first, and 3 by default. */
function toPriorityKey(priority: number | undefined): number | undefined {
  if (!priority || !Number.isInteger(priority)) return undefined;
  return 3 - Math.sign(priority) * (Math.abs(priority) >= EXTREME_PRIORITY ? 2 : 1);
}

export class TemporalWorkflowClient {
  private readonly client: Client;
  private readonly taskQueue: string;
  private readonly searchAttributes: { names?: string[] };

  constructor(client: Client, taskQueue: string, searchAttributes: { names?: string[] } = {}) {
    this.searchAttributes = searchAttributes;
    this.client = client;
    this.taskQueue = taskQueue;
  }

  /** Starts eagerly, which saves a poll. Returns false if the workflow has already been started. */
  async start(workflowRef: WorkflowRef, preAdmitted: AdmittedWorkflow): Promise<boolean> {
    const { names: searchAttributeNames } = this.searchAttributes;
    const input = { run: workflowRef, offer: { ...preAdmitted, searchAttributeNames } };
    try {
      await this.client.workflow.start(RUN_WORKFLOW_TYPE, {
        ...this.buildStartOptions(input, preAdmitted.start.spec.priority),
        // If one has just been unregistered, the start fails, and the reconciler falls back to `signalWithStart`.
        searchAttributes: searchAttributeNames && buildInitialSearchAttributes(preAdmitted.start, searchAttributeNames),
        requestEagerStart: true,
        // A pre-admitted input is valid only for a workflow that has never run.
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      });
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }

  /** If Temporal has lost the workflow, this restarts it from its Workflow object. */
  async signalWithStart(workflowRef: WorkflowRef, isRestart: boolean, priority?: number): Promise<void> {
    const options = this.buildStartOptions({ run: workflowRef, isRestart }, priority);
    await this.client.workflow.signalWithStart(RUN_WORKFLOW_TYPE, { ...options, signal: POLL_SIGNAL });
  }

  /** Terminates the Temporal run if a worker discarded its latest signal. `signalWithStart` then starts a new one. */
  async terminateIfSignalDiscarded(workflowRef: WorkflowRef): Promise<SignalOutcome> {
    const openRun = await this.findOpenRun(workflowRef);
    if (!openRun) return 'processed';
    const { workflowId, runId, historyLength, raw } = openRun;
    const { history } = await this.client.workflowService.getWorkflowExecutionHistoryReverse({
      namespace: this.client.options.namespace,
      execution: { workflowId, runId },
      maximumPageSize: SIGNAL_SEARCH_PAGE_SIZE,
    });
    const events = history?.events ?? [];
    const outcome = computeSignalOutcome(events);
    if (outcome !== 'discarded') return outcome;
    const hasNewEvents = Number(events[0]?.eventId) !== historyLength;
    if (hasNewEvents || raw.pendingWorkflowTask || raw.pendingActivities?.length) return 'pending';
    await this.terminateRun(openRun, "the history is behind a worker's cache");
    return outcome;
  }

  listReplicas(): Promise<Set<string>> {
    return listReplicas(this.client, this.taskQueue);
  }

  async signalIfOpen(workflowRef: WorkflowRef): Promise<void> {
    await this.client.workflow.getHandle(formatWorkflowId(workflowRef)).signal(POLL_SIGNAL).catch(ignoreNotFound);
  }

  /** Call after the worker has stopped. If a signal fails, another replica's resync signals that workflow later. */
  async signalForHandover(workflowRefs: WorkflowRef[]): Promise<void> {
    await this.client.withDeadline(Date.now() + HANDOVER_TIMEOUT_MS, () =>
      Promise.allSettled(workflowRefs.map((workflowRef) => this.signalIfOpen(workflowRef))),
    );
  }

  async *listOpenWorkflows(): AsyncGenerator<WorkflowRef> {
    const query = `WorkflowType = '${RUN_WORKFLOW_TYPE}' AND ${buildOpenWorkflowsQuery(this.taskQueue)}`;
    for await (const { workflowId } of this.client.workflow.list({ query })) yield parseWorkflowId(workflowId);
  }

  /** No worker polls a previous task queue. After the termination, `signalWithStart` starts a run on `taskQueue`. */
  async terminateIfOnOtherQueue(workflowRef: WorkflowRef): Promise<void> {
    const openRun = await this.findOpenRun(workflowRef);
    if (openRun && openRun.taskQueue !== this.taskQueue)
      await this.terminateRun(openRun, `moved to task queue ${this.taskQueue}`);
  }

  private async findOpenRun(workflowRef: WorkflowRef): Promise<WorkflowExecutionDescription | undefined> {
    const run = await this.client.workflow.getHandle(formatWorkflowId(workflowRef)).describe().catch(ignoreNotFound);
    return run?.status.name === 'RUNNING' ? run : undefined;
  }

  private async terminateRun({ workflowId, runId }: WorkflowExecutionDescription, reason: string): Promise<void> {
    await this.client.workflow.getHandle(workflowId, runId).terminate(reason).catch(ignoreNotFound);
  }

  private buildStartOptions(
    input: WorkflowInput,
    priority?: number,
  ): WorkflowStartOptions<(input: WorkflowInput) => Promise<void>> {
    const name = sanitizeName(input.run.name);
    const namespace = sanitizeName(input.run.namespace, MAX_FAIRNESS_KEY_BYTES);
    return {
      workflowId: formatWorkflowId(input.run),
      taskQueue: this.taskQueue,
      staticSummary: `${SUMMARY_PREFIX}Workflow \`${name}\` in the namespace \`${namespace}\``,
      priority: { priorityKey: toPriorityKey(priority), fairnessKey: namespace },
      args: [input],
    };
  }
}
