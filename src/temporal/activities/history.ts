// The activities that keep a workflow within Temporal's limits on payload and history size.
import type { Client } from '@temporalio/client';
import type { Payload, PayloadCodec } from '@temporalio/common';
import { LRUCache } from 'lru-cache';
import { compressJson, ExternalPayloadStore, MAX_PAYLOAD_BYTES } from '../client/external-payloads.ts';
import { fetchHistoryEvents } from '../client/history-events.ts';
import { decodeFirstPayload } from '../codec/encryption-codec.ts';
import { buildWorkflowContext } from '../codec/payload-scope.ts';
import type { CheckpointChunk, HistoryActivities, PayloadReference } from '../contract.ts';

async function measureFittingPrefix({ text }: CheckpointChunk): Promise<number> {
  const { length } = await compressJson({ text });
  return length < MAX_PAYLOAD_BYTES ? text.length : measureFittingPrefix({ text: text.slice(0, text.length / 2) });
}

export function createHistoryActivities(client: Client, codec: PayloadCodec): HistoryActivities {
  /** Encrypted payloads, cached so that a history is fetched once for all of its chunks. */
  const chunksByRunId = new LRUCache<string, Payload[]>({ max: 4, ttl: 60_000, ttlAutopurge: true });
  const store = new ExternalPayloadStore(client, codec);
  return {
    storePart: async (owner, chunk) => store.put(owner, await compressJson(chunk)),
    fetchPayload: async ({ payload }): Promise<PayloadReference> => ({ externalPayload: payload }),
    lengthThatFits: measureFittingPrefix,
    endTask: async () => {},
    async partLeft({ workflowId, runId, index }): Promise<CheckpointChunk | undefined> {
      const chunks =
        chunksByRunId.get(runId) ??
        (await fetchHistoryEvents(client, workflowId, runId)).flatMap(
          (event) => event.activityTaskScheduledEventAttributes?.input?.payloads ?? [],
        );
      chunksByRunId.set(runId, chunks);
      const context = buildWorkflowContext(client.options.namespace, workflowId);
      return decodeFirstPayload<CheckpointChunk>(codec, chunks.slice(index, index + 1), context);
    },
  };
}
