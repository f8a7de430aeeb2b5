// Fetches a workflow's history from its controller, through the API server's Service proxy.
import { hasStatusCode } from '../../api/cluster.ts';
import { UserError } from '../../api/errors.ts';
import { CONTROLLER_ANNOTATION, TICKET_ANNOTATION } from '../../api/labels.ts';
import { getWorkflowByUid, type Identity } from '../../api/workflow.ts';
import { type History, parseHistory } from '../../replay/history.ts';
import {
  computeTicketProof,
  HISTORY_PATH,
  HISTORY_SERVICE,
  HistoryChannel,
  type HistoryResponse,
  parseTicketExpiryMs,
  TICKET_PATH,
} from '../../temporal/client/history-protocol.ts';
import type { ClusterBackend } from '../handle.ts';

export async function fetchClusterHistory(backend: ClusterBackend, workflowRef: Identity): Promise<History> {
  async function readAnnotation(key: string): Promise<string | undefined> {
    const workflow = await getWorkflowByUid(backend.cluster, workflowRef);
    if (!workflow) throw new UserError('the workflow was deleted');
    return workflow.metadata.annotations?.[key];
  }

  const namespace = await readAnnotation(CONTROLLER_ANNOTATION);
  if (!namespace) throw new UserError('no Tiphys controller has started it');
  const proxyPath = `/api/v1/namespaces/${encodeURIComponent(namespace)}/services/${HISTORY_SERVICE}/proxy`;
  const postJson = <Result>(path: string, body: object): Promise<Result> =>
    backend.client.requestJson<Result>({ method: 'POST', path: proxyPath + path, body }).catch((error) => {
      if (!hasStatusCode(error, 404, 502, 503)) throw error;
      throw new UserError(`the Service ${namespace}/${HISTORY_SERVICE} is unavailable: ${error.message}`);
    });

  await postJson(TICKET_PATH, workflowRef);
  const ticket = await readAnnotation(TICKET_ANNOTATION);
  if (!ticket) throw new UserError("the Service that responded is not this workflow's controller");
  const channel = new HistoryChannel(ticket);
  const { publicKey } = channel;
  const proof = computeTicketProof(ticket, publicKey);
  const request = { ...workflowRef, publicKey, expiresAtMs: parseTicketExpiryMs(ticket), proof };
  const response = await postJson<HistoryResponse>(HISTORY_PATH, request);
  const history = parseHistory(await channel.decrypt(response), 'the response');
  if (history.segments.length === 0) throw new UserError('not found in Temporal; its retention period may have passed');
  return history;
}
