// Starts, cancels and lists step workflows.
import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { type PayloadCodec, RawValue } from '@temporalio/common';
import { LRUCache } from 'lru-cache';
import { UserError } from '../../api/errors.ts';
import type { TemporalAttempt, TemporalStepRequest } from '../../api/temporal-step.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import { MAX_PAYLOAD_BYTES } from '../client/external-payloads.ts';
import { ignoreNotFound } from '../client/history-events.ts';
import { buildOpenWorkflowsQuery } from '../client/task-queue.ts';
import { SUMMARY_PREFIX } from '../contract.ts';
import type { StepConnection } from './connection.ts';
import { STEP_ID_PREFIX, STEP_WORKFLOW_TYPE, type StepInput, type StepKey } from './contract.ts';

const NAMESPACE_RECORD_TYPE = 'stepNamespace';
const CALL_TIMEOUT_MS = 30_000;
const CLOSE_TIMEOUT_MS = 2000;
const MAX_CLOSING_STEPS = 100;
const DIGEST_LENGTH = 24;
/** With the digest, the callee's default ID stays within 255 bytes. */
const MAX_ID_PREFIX_LENGTH = 200;

interface StepMemo {
  owner: WorkflowRef;
  retryId?: string;
}

export interface OpenStep extends StepKey, StepMemo {}

export interface StepClientOptions {
  gracePeriodMs: number;
  /** Whether to record the Temporal namespaces that steps use, which `listOpenSteps` needs after a restart. */
  shouldRecordNamespaces: boolean;
}

export class StepClient {
  readonly connection: StepConnection;
  /** The steps whose callee has just closed. Their step workflows have one task left. */
  readonly closingSteps = new LRUCache<string, StepKey>({ max: MAX_CLOSING_STEPS, ttl: CLOSE_TIMEOUT_MS });
  readonly options: StepClientOptions;

  constructor(connection: StepConnection, options: StepClientOptions) {
    this.connection = connection;
    this.options = options;
  }

  /** Depends only on what the Workflow object holds, so a restart from that object computes the same key. */
  getKey({ uid }: WorkflowRef, { namespace, nodeName, retryId = '' }: TemporalAttempt): StepKey {
    const digest = hash('sha256', JSON.stringify([uid, retryId, nodeName])).slice(0, DIGEST_LENGTH);
    return {
      namespace: namespace ?? this.connection.defaultNamespace,
      workflowId: `${STEP_ID_PREFIX}${uid}/${digest}`,
    };
  }

  async call<T>(namespace: string, sendRequest: (client: Client) => Promise<T>): Promise<T> {
    const client = await this.connection.getClient(namespace);
    return client.withDeadline(Date.now() + CALL_TIMEOUT_MS, () => sendRequest(client));
  }

  /** Does nothing if the attempt was already started. */
  async start(owner: WorkflowRef, { attempt, args }: TemporalStepRequest, codec?: PayloadCodec): Promise<void> {
    const { namespace, workflowId } = this.getKey(owner, attempt);
    const plainPayloads = args.map((json) => ({
      metadata: { encoding: Buffer.from('json/plain') },
      data: Buffer.from(json),
    }));
    const payloads = (await codec?.encode(plainPayloads)) ?? plainPayloads;
    const bytes = payloads.reduce((sum, { data }) => sum + (data?.length ?? 0), 0);
    if (bytes > MAX_PAYLOAD_BYTES)
      throw new UserError(`plugin.temporal.args is ${bytes} bytes, over the limit of ${MAX_PAYLOAD_BYTES} bytes`);
    const callee = { ...attempt.callee };
    if (callee.kind === 'workflow')
      callee.workflowId ??= `${attempt.nodeId.slice(0, MAX_ID_PREFIX_LENGTH)}-${workflowId.slice(-DIGEST_LENGTH)}`;
    const input: StepInput = { callee, gracePeriodMs: this.options.gracePeriodMs };
    const memo: StepMemo = { owner, ...(attempt.retryId && { retryId: attempt.retryId }) };
    if (!this.connection.hasWorker(namespace)) await this.prepareNamespace(namespace);
    await this.connection.ensureWorker(namespace);
    await this.call(namespace, (client) =>
      client.workflow.start(STEP_WORKFLOW_TYPE, {
        workflowId,
        taskQueue: this.connection.taskQueue,
        args: [input, ...payloads.map(RawValue.fromPayload)],
        memo: { ...memo },
        staticSummary: `${SUMMARY_PREFIX}a step of the Workflow ${owner.name} in the namespace ${owner.namespace}`,
        requestEagerStart: true,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      }),
    ).catch((error) => {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    });
  }

  async exists({ namespace, workflowId }: StepKey): Promise<boolean> {
    const description = this.call(namespace, (client) => client.workflow.getHandle(workflowId).describe());
    return (await description.catch(ignoreNotFound)) !== undefined;
  }

  /** The step workflow cancels its callee, and closes within the grace period. */
  async cancel({ namespace, workflowId }: StepKey): Promise<void> {
    const response = this.call(namespace, (client) => client.workflow.getHandle(workflowId).cancel());
    if (await response.catch(ignoreNotFound)) await this.connection.ensureWorker(namespace);
  }

  async terminate({ namespace, workflowId }: StepKey, reason: string): Promise<void> {
    await this.call(namespace, (client) => client.workflow.getHandle(workflowId).terminate(reason)).catch(
      ignoreNotFound,
    );
  }

  async listNamespaces(): Promise<string[]> {
    const { defaultNamespace, taskQueue } = this.connection;
    const prefix = `${taskQueue}-namespaces`;
    const records = (await this.connection.getClient(defaultNamespace)).workflow.list({
      query: buildOpenWorkflowsQuery(prefix),
    });
    return [
      defaultNamespace,
      ...(await Array.fromAsync(records, ({ workflowId }) => workflowId.slice(prefix.length + 1))),
    ];
  }

  async *listOpenSteps(namespace: string): AsyncGenerator<OpenStep> {
    const client = await this.connection.getClient(namespace);
    const query = buildOpenWorkflowsQuery(this.connection.taskQueue);
    for await (const { workflowId, memo } of client.workflow.list({ query })) {
      const { owner, retryId } = (memo ?? {}) as Partial<StepMemo>;
      if (owner) yield { namespace, workflowId, owner, retryId };
    }
  }

  /** Waits briefly for `closingSteps`, because after a local run no worker would ever close them. */
  async close(): Promise<void> {
    const results = Array.from(this.closingSteps.values(), ({ namespace, workflowId }) =>
      this.call(namespace, (client) => client.workflow.getHandle(workflowId).result()),
    );
    await Promise.race([Promise.allSettled(results), sleep(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
    await this.connection.close();
  }

  /** Fails if `namespace` does not exist. Its record is an open workflow that no worker executes. */
  private async prepareNamespace(namespace: string): Promise<void> {
    const { defaultNamespace, taskQueue: stepQueue } = this.connection;
    const description = this.call(namespace, (client) => client.workflowService.describeNamespace({ namespace }));
    if (!(await description.catch(ignoreNotFound)))
      throw new UserError(`the Temporal namespace ${namespace} does not exist`);
    if (namespace === defaultNamespace || !this.options.shouldRecordNamespaces) return;
    const taskQueue = `${stepQueue}-namespaces`;
    const options = { workflowId: `${taskQueue}/${namespace}`, taskQueue };
    await this.call(defaultNamespace, (client) =>
      client.workflow.start(NAMESPACE_RECORD_TYPE, { ...options, workflowIdConflictPolicy: 'USE_EXISTING' }),
    );
  }
}
