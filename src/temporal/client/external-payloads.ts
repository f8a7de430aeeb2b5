// Values that exceed Temporal's limits for a payload or a history are stored as the inputs of other, empty workflows.
//
// They are encrypted like any history. They are deleted with their Workflow object, or expire earlier with the
// namespace's retention period. A replay that needs an expired one fails, and the workflow restarts from its object.
import { hash, randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { Payload, PayloadCodec } from '@temporalio/common';
import pLimit from 'p-limit';
import { parseWorkflowId, type WorkflowRef } from '../../api/workflow.ts';
import { compressBytes, decodeFirstPayload, decompressBytes, NULL_PAYLOAD } from '../codec/encryption-codec.ts';
import { type ExternalPayload, PAYLOAD_WORKFLOW_TYPE, type PayloadOwner, type PayloadReference } from '../contract.ts';
import { fetchHistoryEvents, ignoreNotFound } from './history-events.ts';

/** Temporal's limit is 2 MiB. */
export const MAX_PAYLOAD_BYTES = 1_800_000;
const MAX_CONCURRENT_REQUESTS = 4;
const REFERENCE_PREFIX = Buffer.from('{"externalPayload":');

export function compressJson(value: unknown): Promise<Buffer> {
  return compressBytes(Buffer.from(JSON.stringify(value)));
}

export class ExternalPayloadStore {
  private readonly client: Client;
  private readonly codec: PayloadCodec;

  /** `codec` must be the payload codec of `client`. */
  constructor(client: Client, codec: PayloadCodec) {
    this.client = client;
    this.codec = codec;
  }

  /** `bytes` is a result of `compressJson`. */
  async put({ workflowId, taskQueue }: PayloadOwner, bytes: Buffer): Promise<ExternalPayload> {
    const payload = { id: `${workflowId}/payload/${randomUUID()}`, bytes: bytes.length, digest: hash('sha256', bytes) };
    await pLimit(MAX_CONCURRENT_REQUESTS).map(getPartIds(payload), (partId, index) => {
      const part = bytes.subarray(index * MAX_PAYLOAD_BYTES, (index + 1) * MAX_PAYLOAD_BYTES);
      return this.client.workflow.start(PAYLOAD_WORKFLOW_TYPE, { workflowId: partId, taskQueue, args: [part] });
    });
    return payload;
  }

  /** Returns the JSON text, or undefined if a part has expired or been replaced. */
  async get(payload: ExternalPayload): Promise<Buffer | undefined> {
    const parts = await pLimit(MAX_CONCURRENT_REQUESTS).map(getPartIds(payload), async (partId) => {
      const [startEvent] = await fetchHistoryEvents(this.client, partId);
      const { input } = startEvent?.workflowExecutionStartedEventAttributes ?? {};
      const part = await decodeFirstPayload(this.codec, input?.payloads);
      return part instanceof Uint8Array ? part : Buffer.of();
    });
    const bytes = Buffer.concat(parts);
    return hash('sha256', bytes) === payload.digest ? decompressBytes(bytes) : undefined;
  }

  /** Returns a codec that decodes a `PayloadReference` as the referenced value, or as null if that has expired. */
  createResolvingCodec(): PayloadCodec {
    const resolveReference = async (payload: Payload): Promise<Payload> => {
      const { metadata, data } = payload;
      if (!data || !REFERENCE_PREFIX.equals(data.subarray(0, REFERENCE_PREFIX.length))) return payload;
      const json = await this.get((JSON.parse(Buffer.from(data).toString()) as PayloadReference).externalPayload);
      return json ? { metadata, data: json } : NULL_PAYLOAD;
    };
    return {
      encode: (payloads, context) => this.codec.encode(payloads, context),
      decode: async (payloads, context) =>
        Promise.all((await this.codec.decode(payloads, context)).map(resolveReference)),
    };
  }
}

function getPartIds({ id, bytes }: ExternalPayload): string[] {
  return Array.from({ length: Math.ceil(bytes / MAX_PAYLOAD_BYTES) }, (_, index) => `${id}/${index}`);
}

export interface StoredPayloadPart {
  owner: WorkflowRef;
  delete(): Promise<unknown>;
}

export function listPayloadParts(client: Client, taskQueue: string): Promise<StoredPayloadPart[]> {
  const { namespace } = client.options;
  const query = `WorkflowType = '${PAYLOAD_WORKFLOW_TYPE}' AND TaskQueue = ${JSON.stringify(taskQueue)}`;
  return Array.fromAsync(client.workflow.list({ query }), ({ workflowId, runId }) => ({
    owner: parseWorkflowId(workflowId),
    delete: () =>
      client.workflowService
        .deleteWorkflowExecution({ namespace, workflowExecution: { workflowId, runId } })
        .catch(ignoreNotFound),
  }));
}
