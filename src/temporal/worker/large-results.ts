// Replaces an activity result that does not fit in a payload by a reference, which the worker's codec resolves.
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import type { NodeStatus } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { compressJson, type ExternalPayloadStore, MAX_PAYLOAD_BYTES } from '../client/external-payloads.ts';
import type { AdmittedWorkflow, ExternalPayload, NodePage, PayloadOwner, PayloadReference } from '../contract.ts';

/** A character takes at most six bytes of JSON. */
const MAX_UNCHECKED_LENGTH = MAX_PAYLOAD_BYTES / 6;
/** An activation in the sandbox times out after 5 s, so it parses at most this many characters. */
const MAX_PAGE_LENGTH = 8_000_000;

function* paginateNodes(nodes: NodeStatus[]): Generator<NodePage> {
  for (let index = 0; index < nodes.length;) {
    const startIndex = index;
    for (let length = 0; index < nodes.length && length < MAX_PAGE_LENGTH; index++)
      length += estimateJsonLength(nodes[index]);
    yield { nodes: nodes.slice(startIndex, index) };
  }
}

export function createLargeResultInterceptor(store: ExternalPayloadStore): ActivityInterceptorsFactory {
  async function externalizeNodes(owner: PayloadOwner, result: AdmittedWorkflow): Promise<AdmittedWorkflow> {
    const { start } = result;
    const nodePages: ExternalPayload[] = [];
    const { nodes = {} } = start.earlier ?? {};
    if (estimateJsonLength(nodes) <= MAX_PAGE_LENGTH) return { ...result, nodePages };
    for (const page of paginateNodes(Object.values(nodes)))
      nodePages.push(await store.put(owner, await compressJson(page)));
    return { ...result, start: { ...start, earlier: { ...start.earlier, nodes: {} } }, nodePages };
  }

  async function externalizeResult(owner: PayloadOwner, result: unknown): Promise<unknown> {
    if (estimateJsonLength(result) < MAX_UNCHECKED_LENGTH) return result;
    const isAdmitted = (result as { kind?: string }).kind === 'start';
    const reducedResult = isAdmitted ? await externalizeNodes(owner, result as AdmittedWorkflow) : result;
    const bytes = await compressJson(reducedResult);
    if (bytes.length <= MAX_PAYLOAD_BYTES) return reducedResult;
    return { externalPayload: await store.put(owner, bytes) } satisfies PayloadReference;
  }

  return ({ info: { workflowExecution, taskQueue } }) => {
    const owner = { workflowId: workflowExecution?.workflowId ?? '', taskQueue };
    return { inbound: { execute: async (input, next) => externalizeResult(owner, await next(input)) } };
  };
}
