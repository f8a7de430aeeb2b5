// Serves a workflow's history to callers who can read that Workflow. See temporal/client/history-protocol.ts.
import { createHmac, timingSafeEqual } from 'node:crypto';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { Cluster } from '../../api/cluster.ts';
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { applyMergePatch } from '../../api/json/merge-patch.ts';
import { TICKET_ANNOTATION } from '../../api/labels.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { getWorkflowByUid, type Identity, isCompleted } from '../../api/workflow.ts';
import { buildHistory, type Segment } from '../../replay/history.ts';
import {
  computeTicketProof,
  HISTORY_PATH,
  HistoryChannel,
  type HistoryRequest,
  type HistoryResponse,
  historyRequestSchema,
  parseTicketExpiryMs,
  TICKET_PATH,
  ticketRequestSchema,
} from '../../temporal/client/history-protocol.ts';
import type { RecordedHistory } from '../../temporal/client/history-reader.ts';
import type { PayloadKeys } from '../../temporal/codec/encryption-codec.ts';
import { type Address, type Listener, parseRequestBody, startListener } from './http.ts';

const TICKET_TTL_MS = 5 * 60_000;
/** A ticket that expires sooner is replaced. */
const MIN_TICKET_TTL_MS = 60_000;
const MAX_REQUEST_BYTES = 4096;
/** Each history is buffered in memory. */
const MAX_CONCURRENT_HISTORIES = 2;
/** A ticket request is unauthenticated and costs an API server request, which must not delay workflows. */
const MAX_CONCURRENT_TICKETS = 2;
const MAX_QUEUED_REQUESTS = 100;

export interface HistoryServerOptions extends Address {
  cluster: Cluster;
  keys: PayloadKeys;
  readHistory(workflowRef: Identity): Promise<RecordedHistory>;
  log: Logger;
}

/** Any replica can verify the HMAC, and a user who can only create Workflows cannot forge it. */
function computeTicket({ keys }: HistoryServerOptions, uid: string, expiresAtMs: number): string {
  const hmac = createHmac('sha256', keys.getCurrentKey().key).update(`history ticket ${expiresAtMs} ${uid}`);
  return `${expiresAtMs}.${hmac.digest('base64url')}`;
}

async function requireWorkflow({ cluster }: HistoryServerOptions, workflowRef: Identity): Promise<Workflow> {
  const workflow = await getWorkflowByUid(cluster, workflowRef);
  if (!workflow) throw new HTTPException(410, { message: 'the workflow does not exist' });
  return workflow;
}

async function issueTicket(options: HistoryServerOptions, workflowRef: Identity): Promise<object> {
  const ticket = (await requireWorkflow(options, workflowRef)).metadata.annotations?.[TICKET_ANNOTATION] ?? '';
  const expiresAtMs = parseTicketExpiryMs(ticket);
  const isHmacValid = ticket === computeTicket(options, workflowRef.uid, expiresAtMs);
  if (isHmacValid && expiresAtMs > Date.now() + MIN_TICKET_TTL_MS) return {};
  const annotations = { [TICKET_ANNOTATION]: computeTicket(options, workflowRef.uid, Date.now() + TICKET_TTL_MS) };
  await options.cluster.patch(WORKFLOWS, workflowRef, { metadata: { uid: workflowRef.uid, annotations } });
  return {};
}

function verifyTicket(options: HistoryServerOptions, { uid, expiresAtMs, publicKey, proof }: HistoryRequest): string {
  const ticket = computeTicket(options, uid, expiresAtMs);
  const [actualProof, validProof] = [Buffer.from(proof), Buffer.from(computeTicketProof(ticket, publicKey))];
  if (expiresAtMs > Date.now() && actualProof.length === validProof.length && timingSafeEqual(actualProof, validProof))
    return ticket;
  throw new HTTPException(400, { message: "the request has no valid proof of the workflow's ticket" });
}

/** The seed of a running workflow would reveal its future random values. */
function redactSeed(segment: Segment): Segment {
  return applyMergePatch(segment, { ['start' in segment ? 'start' : 'state']: { seed: '' } });
}

async function buildEncryptedHistory(
  options: HistoryServerOptions,
  request: HistoryRequest,
  ticket: string,
): Promise<HistoryResponse> {
  const workflow = await requireWorkflow(options, request);
  const { segments, isOpen } = await options.readHistory(request);
  // The Temporal run closes shortly after the workflow has completed.
  const isLive = isOpen && !isCompleted(workflow);
  const history = buildHistory(
    applyMergePatch(workflow, { metadata: { annotations: { [TICKET_ANNOTATION]: null } } }),
    segments.map((segment) => (isLive && segment === segments.at(-1) ? redactSeed(segment) : segment)),
  );
  options.log.info({ namespace: request.namespace, name: request.name, uid: request.uid }, 'served a history');
  return new HistoryChannel(ticket).encrypt(JSON.stringify(history), request.publicKey);
}

function createBoundedQueue(concurrency: number): <Result>(runTask: () => Promise<Result>) => Promise<Result> {
  const limitConcurrency = pLimit(concurrency);
  return (runTask) => {
    if (limitConcurrency.pendingCount < MAX_QUEUED_REQUESTS) return limitConcurrency(runTask);
    throw new HTTPException(429, { message: 'too many requests' });
  };
}

export function startHistoryServer(options: HistoryServerOptions): Promise<Listener> {
  const enqueueTicket = createBoundedQueue(MAX_CONCURRENT_TICKETS);
  const enqueueHistory = createBoundedQueue(MAX_CONCURRENT_HISTORIES);
  const app = new Hono()
    .use(bodyLimit({ maxSize: MAX_REQUEST_BYTES }))
    .post(TICKET_PATH, async (context) => {
      const workflowRef = await parseRequestBody(context, ticketRequestSchema);
      return context.json(await enqueueTicket(() => issueTicket(options, workflowRef)));
    })
    .post(HISTORY_PATH, async (context) => {
      const request = await parseRequestBody(context, historyRequestSchema);
      const ticket = verifyTicket(options, request);
      return context.json(await enqueueHistory(() => buildEncryptedHistory(options, request, ticket)));
    })
    .onError((error, context) => {
      if (error instanceof HTTPException) return context.json({ message: error.message }, error.status);
      if (error instanceof UserError) return context.json({ message: error.message }, 422);
      options.log.error({ cause: getErrorMessage(error) }, 'cannot serve a history');
      return context.json({ message: "internal error; see the controller's log" }, 500);
    });
  return startListener(app, options);
}
