// Temporal steps on a real Temporal server, served by an unmodified worker of the Python SDK.
import { once } from 'node:events';
import { createServer } from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { LABEL } from '../../../src/api/labels.ts';
import { WORKFLOWS } from '../../../src/api/resources.ts';
import { getIdentity } from '../../../src/api/workflow.ts';
import { parseYaml } from '../../../src/api/yaml/parse.ts';
import { buildExplanation } from '../../../src/replay/explain.ts';
import { findCalleeOutcome } from '../../../src/temporal/steps/outcome.ts';
import {
  ControllerTestEnvironment,
  createEnvironment,
  NAMESPACE,
  waitUntil,
} from '../../controller/test-environment.ts';
import { useTemporal } from '../../support/temporal.ts';
import { startPythonWorker } from './python-worker.ts';

const temporal = useTemporal({ dynamicConfig: { 'limit.historyCount.suggestContinueAsNew': 40 } });
const temporalSteps = {
  allowedTaskQueues: [[NAMESPACE, 'team*']],
  allowedEndpoints: [[NAMESPACE, '*']],
  graceSeconds: 2,
  codecAuthorization: 'Bearer secret',
  remoteCodecs: [],
};
/** The server of `ReversingCodec` in worker.py. */
const codecServer = createServer(async (request, response) => {
  const { payloads } = await json(request);
  const encoding = btoa(request.url === '/codec/encode' ? 'binary/reversed' : 'json/plain');
  const reversePayload = ({ data }) => ({
    metadata: { encoding },
    data: Buffer.from(data, 'base64').reverse().toBase64(),
  });
  const { authorization, 'x-namespace': namespace } = request.headers;
  response.statusCode = authorization === 'Bearer secret' && namespace === 'default' ? 200 : 403;
  response.end(JSON.stringify({ payloads: payloads.map(reversePayload) }));
});
let worker: ReturnType<typeof startPythonWorker>;
let shared: ControllerTestEnvironment;
let otherClient: Client;

beforeAll(async () => {
  const { connection, workflowService } = temporal.client;
  await workflowService.registerNamespace({
    namespace: 'other',
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  const target = { worker: { namespace: 'default', taskQueue: 'team' } };
  await connection.operatorService.createNexusEndpoint({ spec: { name: 'shop', target } });
  otherClient = new Client({ connection, namespace: 'other' });
  await waitUntil(() => otherClient.workflow.count());
  worker = startPythonWorker([path.join(import.meta.dirname, 'worker.py'), temporal.address, 'default', 'other']);
  await once(codecServer.listen(0, '127.0.0.1'), 'listening');
  temporalSteps.remoteCodecs.push(['*-encoded', `http://127.0.0.1:${codecServer.address().port}/codec`]);
  shared = new ControllerTestEnvironment(temporal.address);
  await shared.startController(undefined, { temporalSteps });
}, 120_000);

afterAll(async () => {
  await shared?.stop();
  await worker?.stop();
  codecServer.close();
});

let workflowCount = 0;

/** Submits a workflow whose entrypoint has `body` as `plugin.temporal`, and returns its name. */
async function submitStep(body: string, templateFields = '', spec = {}, environment = shared): Promise<string> {
  const name = `step-${workflowCount++}`;
  await environment.submitWorkflow(`{plugin: {temporal: {${body}}}, ${templateFields}}`, spec, name);
  return name;
}

async function runStep(body: string, templateFields = '') {
  const name = await submitStep(body, templateFields);
  return (await shared.waitForCompletion(name)).status.nodes[name];
}

function waitForRootNode(expect, name: string, expected: object, environment = shared) {
  return waitUntil(async () =>
    expect((await environment.getWorkflow(name)).status.nodes[name]).toMatchObject(expected),
  );
}

function waitForStatus(expect, workflowId: string, status: string, client = temporal.client) {
  return waitUntil(async () =>
    expect((await client.workflow.getHandle(workflowId).describe()).status.name).toBe(status),
  );
}

describe.concurrent('results', { timeout: 60_000 }, () => {
  test.for([
    ['a string from an activity', 'activity: echo, taskQueue: team, args: ["a \\"b\\""]', 'a "b"'],
    ['every digit of an integer', 'workflow: Echo, taskQueue: team, args: [[9007199254740993]]', '[9007199254740993]'],
    ['null', 'activity: echo, taskQueue: team, args: [null]', 'null'],
    ['a Nexus result', 'nexus: {endpoint: shop, service: shop, operation: greet}, args: [ada]', 'hello ada'],
    ['a result from another namespace', 'workflow: Echo, taskQueue: team, namespace: other, args: [true]', 'true'],
    ['a result through a remote codec', 'activity: echo, taskQueue: team-encoded, args: [{a: b}]', '{"a":"b"}'],
  ])('returns %s', async ([, body, result], { expect }) => {
    const node = await runStep(body);
    expect(node).toMatchObject({ type: 'Plugin', phase: 'Succeeded', outputs: { result } });
    expect(node.message).toBeUndefined();
    expect(shared.createdPodNames).toEqual([]);
  });

  test.for([
    ['an hour by default', '', 3600],
    ['no limit in Temporal if the engine enforces one', 'timeout: 720h', 3650 * 86_400],
  ])('gives an activity %s', async ([, templateFields, expectedSeconds], { expect }) => {
    const name = await submitStep('activity: echo, taskQueue: team, args: [a]', templateFields);
    const { metadata } = await shared.waitForCompletion(name);
    const query = `WorkflowId STARTS_WITH 'tiphys-step/${metadata.uid}/'`;
    await waitUntil(async () => {
      const [{ history }] = await Array.fromAsync(temporal.client.workflow.list({ query }).intoHistories());
      const [scheduled] = history.events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
      expect(Number(scheduled.startToCloseTimeout.seconds)).toBe(expectedSeconds);
    });
  });

  test("reports a callee's own failure as Failed, whatever caused it", async ({ expect }) => {
    const failure = { message: 'declined', applicationFailureInfo: {}, cause: { nexusHandlerFailureInfo: {} } };
    expect(await findCalleeOutcome({ childWorkflowExecutionFailedEventAttributes: { failure } })).toEqual({
      phase: 'Failed',
      message: 'declined',
    });
  });

  test('explains the default timeout of an activity', async ({ expect }) => {
    const failure = { timeoutFailureInfo: { timeoutType: 1 } };
    expect(await findCalleeOutcome({ activityTaskTimedOutEventAttributes: { failure } })).toEqual({
      phase: 'Failed',
      message: expect.stringContaining('default timeout of 3600 s'),
    });
  });

  test.for([
    ['Failed', /^once was declined$/, 'activity: fail, taskQueue: team, args: [once]'],
    ['Failed', /^the card was declined$/, 'workflow: Echo, taskQueue: team, args: [fail]'],
    ['Failed', /^the card was declined$/, 'workflow: Echo, taskQueue: team-encoded, args: [fail]'],
    ['Failed', /^the shop is closed$/, 'nexus: {endpoint: shop, service: shop, operation: greet}, args: [fail]'],
    ['Error', /absent/, 'nexus: {endpoint: shop, service: shop, operation: absent}'],
    ['Error', /endpoint.*absent.*not found/, 'nexus: {endpoint: absent, service: shop, operation: greet}'],
    ['Error', /not JSON.*binary\/plain/, 'activity: make_bytes, taskQueue: team'],
    ['Error', /too large: 1600002 bytes/, 'activity: make_text, taskQueue: team, args: [1600000]'],
    ['Error', /too large for Temporal/, 'activity: make_text, taskQueue: team, args: [2500000]'],
    ['Error', /namespace absent does not exist/, 'activity: echo, taskQueue: team, namespace: absent'],
    ['Error', /--allow-task-queue team=billing/, 'activity: echo, taskQueue: billing'],
  ])('reports %s with %s for %s', async ([phase, message, body], { expect }) => {
    expect(await runStep(body)).toMatchObject({ phase, message: expect.stringMatching(message) });
  });

  test('reads output parameters from the result', async ({ expect }) => {
    const outputs = `outputs: {parameters: [
      {name: a, valueFrom: {jsonPath: $.items}}, {name: b, valueFrom: {jsonPath: '{.id}'}},
      {name: c, valueFrom: {expression: 'result.items[1] + 1'}}, {name: d, valueFrom: {jsonPath: $.absent, default: none}}]}`;
    const node = await runStep(
      'activity: echo, taskQueue: team, args: [{id: "{{workflow.namespace}}", items: [1, 2]}]',
      outputs,
    );
    expect(node.outputs.parameters.map(({ value }) => value)).toEqual(['[1,2]', NAMESPACE, '3', 'none']);
  });

  test('retries only by retryStrategy', async ({ expect }) => {
    const node = await runStep(
      'activity: fail, taskQueue: team, args: ["retry-{{retries}}"]',
      'retryStrategy: {limit: 1}',
    );
    expect(node).toMatchObject({ phase: 'Failed', message: 'No more retries left' });
    expect([0, 1, 2].map((index) => worker.countEvents('started', `retry-${index}`))).toEqual([1, 1, 0]);
  });

  test('runs in loops, under a mutex, with memoization, and as an exit handler', async ({ expect }) => {
    const templates = parseYaml(`
- name: main
  steps: [[{name: item, template: call, withItems: [a, b, a], arguments: {parameters: [{name: key, value: '{{item}}'}]}}]]
- name: call
  inputs: {parameters: [{name: key, default: exit}]}
  synchronization: {mutexes: [{name: callee}]}
  memoize: {key: '{{inputs.parameters.key}}', cache: {configMap: {name: calls}}}
  plugin: {temporal: {activity: record, taskQueue: team, args: ['loop-{{inputs.parameters.key}}']}}`);
    await shared.submitWorkflow('{}', { templates, onExit: 'call' }, 'loop');
    expect((await shared.waitForCompletion('loop')).status).toMatchObject({ phase: 'Succeeded', progress: '4/4' });
    expect(['a', 'b', 'exit'].map((key) => worker.countEvents('started', `loop-${key}`))).toEqual([1, 1, 1]);
  });

  test('starts a new execution for each `argo retry`', async ({ expect }) => {
    await shared.submitWorkflow(
      '{}',
      {
        templates: parseYaml(`
- {name: main, steps: [[{name: first, template: first}], [{name: second, template: second}]]}
- {name: first, plugin: {temporal: {activity: record, taskQueue: team, args: [kept]}}}
- {name: second, plugin: {temporal: {activity: fail, taskQueue: team, args: [retried]}}}`),
      },
      'retried',
    );
    for (const startCount of [2, 3]) {
      const { nodes } = (await shared.waitForCompletion('retried')).status;
      const resetNode = ({ type }) =>
        type === 'Plugin' ? null : { phase: 'Running', finishedAt: null, children: null };
      const failedNodes = Object.values(nodes).filter(({ phase }) => phase === 'Failed');
      const status = {
        phase: 'Running',
        nodes: Object.fromEntries(failedNodes.map((node) => [node.id, resetNode(node)])),
      };
      await shared.patchWorkflow({ metadata: { labels: { [LABEL.completed]: null } }, status }, 'retried');
      await shared.waitForCompletion('retried');
      expect(['kept', 'retried'].map((key) => worker.countEvents('started', key))).toEqual([1, startCount]);
    }
  });

  test('neither adopts nor cancels a running workflow that has the same workflowId', async ({ expect }) => {
    await temporal.client.workflow.start('Gate', { workflowId: 'taken', taskQueue: 'team', args: ['taken'] });
    const node = await runStep('workflow: Gate, taskQueue: team, workflowId: taken, args: [duplicate]');
    expect(node).toMatchObject({ phase: 'Error', message: 'a workflow with the ID taken is already running' });
    await temporal.client.workflow.getHandle('taken').signal('release');
    expect(await temporal.client.workflow.result('taken')).toBe('taken');
  });
});

describe.concurrent('cancellation', { timeout: 60_000 }, () => {
  test.for([
    ['Stop', 'stopped', 'workflow: Gate, taskQueue: team, workflowId: stopped', 'CANCELLED'],
    ['Terminate', 'operation', 'nexus: {endpoint: shop, service: shop, operation: gate}', 'CANCELLED'],
    ['Stop', 'stubborn', 'workflow: Gate, taskQueue: team, workflowId: stubborn', 'TERMINATED'],
  ])('%s closes the callee "%s"', async ([shutdown, key, body, status], { expect }) => {
    const name = await submitStep(`${body}, args: [${key}]`);
    await waitForRootNode(expect, name, { phase: 'Running' });
    await shared.patchWorkflow({ spec: { shutdown } }, name);
    const { message } = (await shared.waitForCompletion(name)).status.nodes[name];
    expect(message).toBe(`workflow shutdown with strategy:  ${shutdown}`);
    await waitForStatus(expect, key, status);
  });

  test('cancels an activity when activeDeadlineSeconds is lowered', async ({ expect }) => {
    const name = await submitStep(
      'activity: heartbeat_forever, taskQueue: team, heartbeatTimeout: 3s, args: [deadline]',
    );
    await waitForRootNode(expect, name, { phase: 'Running' });
    await shared.patchWorkflow({ spec: { activeDeadlineSeconds: 1 } }, name);
    await waitForRootNode(expect, name, { phase: 'Failed', message: 'Step exceeded its deadline' });
    await waitUntil(() => expect(worker.countEvents('canceled', 'deadline')).toBe(1));
  });

  test.for(['pendingTimeout: 1s', 'activeDeadlineSeconds: 1'])('enforces %s', async (field, { expect }) => {
    const node = await runStep('activity: echo, taskQueue: team-unserved', field);
    expect(node).toMatchObject({ phase: 'Failed', message: expect.stringMatching(/^timeout/) });
  });

  test.for(['workflow', 'activity'])('a step stays Pending if no worker polls for its %s', async (kind, { expect }) => {
    const name = await submitStep(`${kind}: Gate, taskQueue: team-unserved`);
    await waitForRootNode(expect, name, { phase: 'Pending', message: expect.stringContaining('no worker polls') });
    const explanation = buildExplanation({ workflow: await shared.getWorkflow(name) });
    expect(JSON.stringify(explanation)).toContain('cannot start yet: no worker polls task queue team-unserved');
    await shared.patchWorkflow({ spec: { shutdown: 'Stop' } }, name);
    await shared.waitForCompletion(name);
    const query = "TaskQueue = 'team-unserved' AND ExecutionStatus = 'Running'";
    await waitUntil(async () => expect((await temporal.client.workflow.count(query)).count).toBe(0));
  });

  test('names a workflow type that the worker does not have', async ({ expect }) => {
    const name = await submitStep('workflow: Misspelled, taskQueue: team');
    await waitForRootNode(expect, name, {
      phase: 'Pending',
      message: expect.stringMatching(/keeps failing.*Misspelled/),
    });
  });

  test('cancels the callee of a deleted workflow', async ({ expect }) => {
    const name = await submitStep('workflow: Gate, taskQueue: team, workflowId: deleted, args: [deleted]');
    await waitForStatus(expect, 'deleted', 'RUNNING');
    await shared.cluster.delete(WORKFLOWS, { namespace: NAMESPACE, name });
    await waitForStatus(expect, 'deleted', 'CANCELLED');
  });
});

describe.concurrent('recovery', { timeout: 180_000 }, () => {
  test('starts the callee once when the Temporal run is lost, with or without a status', async (context) => {
    const { expect } = context;
    const environment = createEnvironment(temporal, context);
    const controller = await environment.startController(undefined, { temporalSteps });
    const name = await submitStep(
      'workflow: Gate, taskQueue: team, workflowId: lost, args: [lost]',
      '',
      {},
      environment,
    );
    const runHandle = temporal.getHandle(getIdentity(await environment.getWorkflow(name)));
    await waitForRootNode(expect, name, { phase: 'Running' }, environment);
    await controller.stop();
    await runHandle.terminate();
    // As after a crash before the first status write.
    await environment.patchWorkflow({ status: { nodes: null } }, name);
    const successor = await environment.startController(undefined, { temporalSteps });
    await waitForRootNode(expect, name, { phase: 'Running' }, environment);
    await successor.stop();
    await runHandle.terminate();
    await temporal.client.workflow.getHandle('lost').signal('release');
    // A running step continues even if it is no longer allowed.
    await environment.startController();
    expect((await environment.waitForCompletion(name)).status.nodes[name].outputs).toEqual({ result: 'lost' });
    expect(worker.countEvents('started', 'lost')).toBe(1);
  });

  test('adds no history while it waits, and cancels a callee whose workflow was deleted during an outage', async (context) => {
    const { expect } = context;
    const environment = createEnvironment(temporal, context);
    const controller = await environment.startController(undefined, { temporalSteps });
    const submitGate = (key: string, namespace: string) =>
      submitStep(
        `workflow: Gate, taskQueue: team, namespace: ${namespace}, workflowId: ${key}, args: [${key}]`,
        '',
        {},
        environment,
      );
    const names = [await submitGate('survivor', 'default'), await submitGate('orphan', 'other')];
    for (const name of names) await waitForRootNode(expect, name, { phase: 'Running' }, environment);
    const runHandle = temporal.getHandle(getIdentity(await environment.getWorkflow(names[0])));
    await waitUntil(async () => expect((await runHandle.describe()).raw.pendingWorkflowTask).toBeFalsy());
    const { historyLength } = await runHandle.describe();
    await sleep(4000);
    expect((await runHandle.describe()).historyLength).toBe(historyLength);

    await controller.stop();
    await environment.cluster.delete(WORKFLOWS, { namespace: NAMESPACE, name: names[1] });
    await environment.startController(undefined, { temporalSteps });
    await waitForStatus(expect, 'orphan', 'CANCELLED', otherClient);
    await temporal.client.workflow.getHandle('survivor').signal('release');
    expect((await environment.waitForCompletion(names[0])).status.phase).toBe('Succeeded');
    expect(worker.countEvents('started', 'survivor')).toBe(1);
  });

  test('starts each callee once through continue-as-new, with more steps than long polls', async ({ expect }) => {
    const templates = parseYaml(`
- {name: main, steps: [[{name: gate, template: gate}, {name: item, template: item, withSequence: {count: 130}}]]}
- {name: gate, plugin: {temporal: {workflow: Gate, taskQueue: team, workflowId: continued, args: [continued]}}}
- name: item
  # An overloaded Temporal server can lose an activity task before a worker receives it.
  retryStrategy: {limit: 2}
  plugin: {temporal: {activity: record_slowly, taskQueue: team, heartbeatTimeout: 30s, args: [item]}}`);
    const workflowRef = getIdentity({ metadata: await shared.submitWorkflow('{}', { templates }, 'wide') });
    await expect
      .poll(async () => (await shared.getWorkflow('wide')).status?.progress, { timeout: 150_000 })
      .toMatch(/^130\//);
    await waitUntil(async () => {
      const handle = temporal.getHandle(workflowRef);
      await handle.signal('wake');
      const [startEvent] = (await handle.fetchHistory()).events;
      expect(startEvent.workflowExecutionStartedEventAttributes.continuedExecutionRunId).toBeTruthy();
    });
    await temporal.client.workflow.getHandle('continued').signal('release');
    expect((await shared.waitForCompletion('wide')).status.phase).toBe('Succeeded');
    expect(['continued', 'item'].map((key) => worker.countEvents('started', key))).toEqual([1, 130]);
  });

  test('reports an Error, and starts nothing, when Temporal has lost a started step', async (context) => {
    const environment = createEnvironment(temporal, context);
    const name = await submitStep('activity: record, taskQueue: team, args: [expired]', '', {}, environment);
    const node = { id: name, name, type: 'Plugin', phase: 'Pending', templateName: 'main', taskResultSynced: true };
    const metadata = { labels: { [LABEL.completed]: 'false' } };
    await environment.patchWorkflow({ metadata, status: { phase: 'Running', nodes: { [name]: node } } }, name);
    await environment.startController(undefined, { temporalSteps });
    const { status } = await environment.waitForCompletion(name);
    context.expect(status).toMatchObject({ phase: 'Error', message: context.expect.stringContaining('has lost') });
    context.expect(worker.countEvents('started', 'expired')).toBe(0);
  });
});
