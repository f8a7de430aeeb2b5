// Uses a real controller and Temporal. A direct request to the port replaces the API server's proxy.
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { CONTROLLER_ANNOTATION, LABEL, TICKET_ANNOTATION } from '../../../src/api/labels.ts';
import { formatWorkflowId, getIdentity } from '../../../src/api/workflow.ts';
import { fetchClusterHistory } from '../../../src/client/cluster/history.ts';
import { startHistoryServer } from '../../../src/controller/servers/history-server.ts';
import { Replayer } from '../../../src/replay/replayer.ts';
import {
  computeTicketProof,
  HISTORY_PATH,
  HistoryChannel,
  parseTicketExpiryMs,
  TICKET_PATH,
} from '../../../src/temporal/client/history-protocol.ts';
import { silentLog } from '../../support/log.ts';
import { startTemporal } from '../../support/temporal.ts';
import { ControllerTestEnvironment, waitUntil } from '../test-environment.ts';

let temporal;
let environment;
let server;
let client;

beforeAll(async () => {
  temporal = await startTemporal({
    dynamicConfig: {
      'limit.historyCount.suggestContinueAsNew': 12,
      'history.transferProcessorUpdateAckInterval': '1s',
      'history.visibilityProcessorUpdateAckInterval': '1s',
    },
  });
  client = new Client({ connection: await Connection.connect({ address: temporal.address }) });
  environment = new ControllerTestEnvironment(temporal.address);
  const { keys, readHistory } = await environment.startController();
  server = await startHistoryServer({
    host: '127.0.0.1',
    port: 0,
    cluster: environment.cluster,
    keys,
    readHistory,
    log: silentLog,
  });
});
afterAll(async () => {
  server.close();
  await client.connection.close();
  await environment.stop();
  await temporal.stop();
});

const postJson = (path, body) =>
  fetch(`http://127.0.0.1:${server.port}${path}`, { method: 'POST', body: JSON.stringify(body) });

async function submitWorkflow(name, main) {
  const metadata = await environment.submitWorkflow(main, {}, name);
  await environment.patchWorkflow({ metadata: { annotations: { [CONTROLLER_ANNOTATION]: 'argo' } } }, name);
  return getIdentity({ metadata });
}

function fetchHistory(workflowRef, onTraffic = (_text: string) => {}) {
  async function requestJson({ path, body }) {
    const text = await (await postJson(path.split('/proxy')[1], body)).text();
    onTraffic(JSON.stringify(body) + text);
    return JSON.parse(text);
  }
  return fetchClusterHistory(
    { kind: 'cluster', cluster: environment.cluster, client: { requestJson } as never },
    workflowRef,
  );
}

async function expectReplayToEnd(workflowRef) {
  const { status } = await environment.waitForCompletion(workflowRef.name);
  return waitUntil(async () => {
    const replayer = new Replayer(await fetchHistory(workflowRef));
    expect(replayer.getWorkflow(replayer.lastFrameIndex).status).toEqual(status);
    expect(replayer.warnings).toEqual([]);
    return replayer.history;
  });
}

it('returns one history across continue-as-new and a retry, from the oldest state that Temporal has', async () => {
  const steps = Array.from({ length: 3 }, (_, index) => `[{name: s${index}, inline: {suspend: {duration: "2"}}}]`);
  const workflowRef = await submitWorkflow('long', `steps: [${steps}, [{name: last, template: work}]]`);
  const { segments } = await expectReplayToEnd(workflowRef);
  expect((await client.workflow.getHandle(formatWorkflowId(workflowRef), segments[0].id).describe()).status.name).toBe(
    'CONTINUED_AS_NEW',
  );
  expect(segments).toHaveLength(1);

  const { nodes } = (await environment.getWorkflow('long')).status;
  const resetNodes = Object.values<{ id; name; type }>(nodes).filter(
    ({ name }) => name === 'long' || name.includes('[3]'),
  );
  const edits = resetNodes.map(({ id, type }) => [
    id,
    type === 'Pod' ? null : { phase: 'Running', finishedAt: null, children: type === 'StepGroup' ? null : undefined },
  ]);
  const status = { phase: 'Running', finishedAt: null, nodes: Object.fromEntries(edits) };
  await environment.patchWorkflow({ metadata: { labels: { [LABEL.completed]: null } }, status }, 'long');
  expect((await expectReplayToEnd(workflowRef)).segments).toHaveLength(2);

  const workflowExecution = { workflowId: formatWorkflowId(workflowRef), runId: segments[0].id };
  await client.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution });
  await waitUntil(async () => {
    const replayer = new Replayer(await fetchHistory(workflowRef));
    expect(replayer.warnings).toEqual([expect.stringContaining('the replay starts from that time')]);
    expect(replayer.history.segments.map((segment) => 'state' in segment)).toEqual([true, false]);
    expect(replayer.getWorkflow(replayer.lastFrameIndex).status).toEqual(
      (await environment.getWorkflow('long')).status,
    );
  });
});

describe('for a running workflow', () => {
  let workflowRef;
  beforeAll(async () => {
    workflowRef = await submitWorkflow('private', 'steps: [[{name: a-private-name, template: gate}]]');
    await waitUntil(async () => expect((await fetchHistory(workflowRef)).segments).toHaveLength(1));
  });
  const getTicket = async () => (await environment.getWorkflow('private')).metadata.annotations[TICKET_ANNOTATION];
  function buildRequest(ticket, targetRef = workflowRef) {
    const { publicKey } = new HistoryChannel(ticket);
    return {
      ...targetRef,
      publicKey,
      expiresAtMs: parseTicketExpiryMs(ticket),
      proof: computeTicketProof(ticket, publicKey),
    };
  }

  it('redacts the seed, and sends neither the history nor the ticket in plaintext', async () => {
    let traffic = '';
    const history = await fetchHistory(workflowRef, (text) => {
      traffic += text + Buffer.from(/"data":"(.*)"/.exec(text)?.[1] ?? '', 'base64');
    });
    const secret = (await getTicket()).split('.')[1];
    expect(history.segments).toMatchObject([{ start: { seed: '' } }]);
    expect(JSON.stringify(history)).toContain('a-private-name');
    expect(JSON.stringify(history) + traffic).not.toContain(secret);
    expect(traffic).not.toContain('a-private-name');
  });

  it('does not replace a valid ticket', async () => {
    const ticket = await getTicket();
    await postJson(TICKET_PATH, workflowRef);
    expect(await getTicket()).toBe(ticket);
  });

  it("rejects a request without the workflow's ticket, even if the author forged the annotation", async () => {
    const otherRef = await submitWorkflow('other', 'suspend: {}');
    const forgedTicket = `${Date.now() + 200_000}.forged`;
    await environment.patchWorkflow({ metadata: { annotations: { [TICKET_ANNOTATION]: forgedTicket } } }, 'other');
    const validRequest = buildRequest(await getTicket());
    const requests = [
      validRequest,
      buildRequest(forgedTicket, otherRef),
      buildRequest(await getTicket(), otherRef),
      { ...validRequest, publicKey: buildRequest(forgedTicket).publicKey },
      { ...validRequest, name: 'other' },
      { ...validRequest, name: '../secrets' },
      workflowRef,
    ];
    const statusCodes = await Promise.all(
      requests.map(async (request) => (await postJson(HISTORY_PATH, request)).status),
    );
    expect(statusCodes).toEqual([200, 400, 400, 400, 410, 400, 400]);
  });

  it('rejects an expired ticket, and issues a new one', async () => {
    const ticket = await getTicket();
    vi.setSystemTime(parseTicketExpiryMs(ticket) + 1);
    onTestFinished(() => void vi.useRealTimers());
    expect((await postJson(HISTORY_PATH, buildRequest(ticket))).status).toBe(400);
    expect((await fetchHistory(workflowRef)).segments).toHaveLength(1);
  });
});

it('rejects a response that was encrypted without the ticket', async () => {
  const clientChannel = new HistoryChannel('1.ticket');
  const response = await new HistoryChannel('1.guess').encrypt('{}', clientChannel.publicKey);
  await expect(clientChannel.decrypt(response)).rejects.toThrow("not from this workflow's controller");
});
