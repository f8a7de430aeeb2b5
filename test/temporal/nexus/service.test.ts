// The Nexus service on a real Temporal server, called by a worker of the Python SDK.
import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, it } from 'vitest';
import { ClusterError } from '../../../src/api/cluster.ts';
import { LABEL } from '../../../src/api/labels.ts';
import { CONFIG_MAPS, WORKFLOW_TEMPLATES, WORKFLOWS } from '../../../src/api/resources.ts';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { parseYaml } from '../../../src/api/yaml/parse.ts';
import { startTemporalServer } from '../../../src/local/temporal/server.ts';
import { formatOperationId } from '../../../src/temporal/nexus/contract.ts';
import { createEnvironment, NAMESPACE, overrideMethods, waitUntil } from '../../controller/test-environment.ts';
import { connectClient } from '../../support/temporal.ts';
import { ensurePythonPackage } from '../../support/tools.ts';

const TEMPLATE_SPEC = `
entrypoint: main
arguments:
  parameters: [{name: text, value: default}, {name: size, value: small, enum: [small, large]}, {name: hold, value: "false"}]
templates:
  - name: main
    steps:
      - - {name: hold, template: gate, when: "{{workflow.parameters.hold}}"}
      - - {name: build, template: work}
    outputs:
      parameters: [{name: echo, valueFrom: {expression: workflow.parameters.text}}]
  - {name: work, container: {image: i, command: [c, "{{workflow.parameters.text}}"]}}
  - {name: gate, suspend: {}}
`;

const [python, server] = await Promise.all([ensurePythonPackage('temporalio==1.39.0'), startTemporalServer()]);
const client = await connectClient(server.address);
const callerProcess = spawn(python, ['-B', path.join(import.meta.dirname, 'caller.py'), server.address], {
  stdio: ['pipe', 'inherit', 'inherit'],
});
afterAll(async () => {
  callerProcess.kill();
  await once(callerProcess, 'exit');
  await client.connection.close();
  await server.stop();
});

/** Creates an endpoint and the template `pipeline`. The test starts the controllers. */
async function createService(context, specFields = {}, endpoint = `endpoint-${randomUUID()}`) {
  const environment = createEnvironment(server, context);
  const { cluster } = environment;
  const target = { worker: { namespace: 'default', taskQueue: endpoint } };
  await client.connection.operatorService.createNexusEndpoint({ spec: { name: endpoint, target } });
  await cluster.create(WORKFLOW_TEMPLATES, {
    metadata: { namespace: NAMESPACE, name: 'pipeline', annotations: { 'tiphys.io/nexus': 'true' } },
    spec: { ...parseYaml(TEMPLATE_SPEC), ...specFields },
  });
  const submittedUids = new Set();
  cluster.watch(WORKFLOWS, {}, { onChange: ({ metadata }) => submittedUids.add(metadata.uid), onRemove() {} });
  const startCall = (request) =>
    client.workflow.start('Caller', {
      workflowId: randomUUID(),
      taskQueue: 'callers',
      args: [endpoint, request && { namespace: NAMESPACE, workflowTemplate: 'pipeline', ...request }],
    });
  const listWorkflows = () => cluster.list(WORKFLOWS, {});
  return {
    environment,
    endpoint,
    submittedUids,
    startCall,
    startController: (proxy = cluster, options = {}) =>
      environment.startController(proxy, { nexusTaskQueue: endpoint, ...options }),
    callOperation: async (request) => (await startCall(request)).result(),
    /** Resolves with the metadata of the one Workflow, and the ID of its suspended node. */
    waitForSuspension: () =>
      waitUntil(async () => {
        const [{ metadata, status }] = await listWorkflows();
        return { ...metadata, nodeId: Object.values(status.nodes).find(({ type }) => type === 'Suspend').id };
      }),
    waitForNoWorkflows: () => waitUntil(async () => expect(await listWorkflows()).toEqual([])),
  };
}

const resumeWorkflow = (environment, { name, nodeId }) =>
  environment.patchWorkflow({ status: { nodes: { [nodeId]: { phase: 'Succeeded' } } } }, name);
const HOLD_REQUEST = { parameters: { hold: true } };

it('returns the outputs, never resolves tags in a parameter, and encrypts its own payloads', async (context) => {
  const { environment, startController, callOperation } = await createService(context);
  const metadata = { namespace: 'argo', name: 'workflow-controller-configmap' };
  await environment.cluster.create(CONFIG_MAPS, { metadata, data: { instanceID: 'blue' } });
  await startController();
  const text = `private {{workflow.name}} {{=1+1}} {{{inputs.parameters.missing}}} "\\' {"a":{"b":1}} {{`;
  const result = await callOperation({ parameters: { text, size: 'large' } });
  expect(result).toEqual({
    name: expect.stringMatching(/^pipeline-[0-9a-f]{16}$/),
    phase: 'Succeeded',
    outputs: { parameters: { echo: text }, artifacts: {} },
  });
  expect(environment.createdPodNames).toHaveLength(1);
  const pod = await environment.getPod(environment.createdPodNames[0]);
  expect(pod.spec.containers.find(({ name }) => name === 'main').command.at(-1)).toBe(text);
  const { labels } = (await environment.getWorkflow(result.name)).metadata;
  expect(labels).toMatchObject({ [LABEL.instanceId]: 'blue', [LABEL.workflowTemplate]: 'pipeline' });
  await waitUntil(async () => expect((await environment.getWorkflow(result.name)).metadata.finalizers).toEqual([]));

  const { events } = await client.workflow
    .getHandle(formatOperationId({ namespace: NAMESPACE, ...result }))
    .fetchHistory();
  const [input] = events[0].workflowExecutionStartedEventAttributes.input.payloads;
  expect(Buffer.from(input.data).includes('private')).toBe(false);
  const [output] = events.at(-1).workflowExecutionCompletedEventAttributes.result.payloads;
  expect(output.metadata).toEqual({ encoding: Buffer.from('json/plain') });
});

it('rejects invalid and unauthorized requests without submitting a Workflow', async (context) => {
  const { environment, startController, callOperation, submittedUids } = await createService(context);
  const spec = parseYaml(TEMPLATE_SPEC);
  await environment.cluster.create(WORKFLOW_TEMPLATES, { metadata: { namespace: NAMESPACE, name: 'private' }, spec });
  await startController(environment.cluster, { managedNamespace: NAMESPACE });
  const cases = [
    [null, 'BAD_REQUEST', 'the input must be an object'],
    [{ entrypoint: 'work' }, 'BAD_REQUEST', 'only the keys namespace, workflowTemplate and parameters'],
    [{ namespace: 'team/other' }, 'BAD_REQUEST', 'namespace is not a valid Kubernetes name'],
    [{ parameters: { text: ['a'] } }, 'BAD_REQUEST', 'parameters.text must be a string, a number or a boolean'],
    [{ parameters: { text: 2 ** 60 } }, 'BAD_REQUEST', 'parameters.text is too large for a number'],
    [{ workflowTemplate: 'private' }, 'RequestRejected', 'does not exist, or lacks the annotation tiphys.io/nexus'],
    [{ workflowTemplate: 'missing' }, 'RequestRejected', 'does not exist, or lacks the annotation tiphys.io/nexus'],
    [{ namespace: 'other' }, 'RequestRejected', 'manages only the namespace team'],
    [{ parameters: { txet: 'a' } }, 'RequestRejected', "no parameter 'txet'; did you mean 'text'?"],
    [{ parameters: { size: 'huge' } }, 'RequestRejected', "'size' must be one of small, large"],
  ];
  expect(await Promise.all(cases.map(([request]) => callOperation(request)))).toMatchObject(
    cases.map(([, type, message]) => ({ type, message: expect.stringContaining(message) })),
  );
  expect(submittedUids.size).toBe(0);
});

it("fails with the root cause's node and message", async (context) => {
  const { environment, startController, callOperation } = await createService(context);
  environment.shouldCompletePods = false;
  await startController();
  const result = callOperation({});
  await environment.completePod(await environment.waitForPod(0), 3);
  expect(await result).toEqual({
    error: 'ApplicationError',
    type: 'WorkflowFailed',
    message: expect.stringMatching(/pipeline-\w+\[1\]\.build: .*exit code 3/),
  });
});

it('stops the Workflow on cancellation, and reports the cancellation after the exit handler', async (context) => {
  const { environment, startController, startCall, waitForSuspension } = await createService(context, {
    onExit: 'work',
  });
  await startController();
  const call = await startCall(HOLD_REQUEST);
  const { name } = await waitForSuspension();
  await call.signal('cancel');
  expect(await call.result()).toMatchObject({ error: 'CancelledError' });
  expect(await environment.getWorkflow(name)).toMatchObject({
    spec: { shutdown: 'Stop' },
    status: { phase: 'Failed' },
  });
  expect(environment.createdPodNames).toHaveLength(1);
});

it('submits once if the response to the creation is lost and the TTL deletes the Workflow', async (context) => {
  const service = await createService(context, { ttlStrategy: { secondsAfterCompletion: 0 } });
  const { cluster } = service.environment;
  const lossyCluster = overrideMethods(cluster, {
    async create(type, object, options) {
      const metadata = await cluster.create(type, object, options);
      if (type !== WORKFLOWS) return metadata;
      await waitUntil(async () =>
        expect((await cluster.get(WORKFLOWS, metadata)).metadata.deletionTimestamp).toBeDefined(),
      );
      throw new ClusterError(0, '', 'connection reset');
    },
  });
  await service.startController(lossyCluster);
  await service.startController(lossyCluster);
  expect(await service.callOperation({})).toMatchObject({ outputs: { parameters: { echo: 'default' } } });
  await service.waitForNoWorkflows();
  expect([service.submittedUids.size, service.environment.createdPodNames.length]).toEqual([1, 1]);
});

it('starts one operation for a repeated request ID, and cancels no other workflow', async (context) => {
  const { environment, endpoint, startController, waitForSuspension, submittedUids } = await createService(context);
  await startController();
  const postRequest = (suffix, headers, body = undefined) =>
    fetch(
      `http://${server.httpAddress}/namespaces/default/task-queues/${endpoint}/nexus-services/tiphys/run${suffix}`,
      {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...headers },
        body: JSON.stringify(body),
      },
    );
  const request = { namespace: NAMESPACE, workflowTemplate: 'pipeline', ...HOLD_REQUEST };
  const startOperation = async () => (await postRequest('', { 'nexus-request-id': 'request-1' }, request)).json();
  const [firstStart, secondStart] = await Promise.all([startOperation(), startOperation()]);
  expect(firstStart).toMatchObject({ token: expect.any(String) });
  expect(secondStart).toEqual(firstStart);
  const workflow = await waitForSuspension();

  const foreignToken = Buffer.from(JSON.stringify({ t: 1, ns: 'default', wid: formatWorkflowId(workflow) }));
  expect((await postRequest('/cancel', { 'nexus-operation-token': foreignToken.toString('base64url') })).status).toBe(
    404,
  );

  await resumeWorkflow(environment, workflow);
  await client.workflow.getHandle(formatOperationId(workflow)).result();
  await environment.cluster.delete(WORKFLOWS, workflow);
  expect(await startOperation()).toEqual(firstStart);
  expect((await client.workflow.getHandle(formatOperationId(workflow)).describe()).status.name).toBe('COMPLETED');
  expect(submittedUids.size).toBe(1);
});

it('adds no history while the Workflow runs, and completes after the service is turned off', async (context) => {
  const { environment, startController, startCall, waitForSuspension } = await createService(context);
  const firstController = await startController();
  const call = await startCall(HOLD_REQUEST);
  const workflow = await waitForSuspension();
  const operation = client.workflow.getHandle(formatOperationId(workflow));
  const { historyLength } = await waitUntil(async () => {
    const description = await operation.describe();
    expect([description.raw.pendingActivities, description.raw.pendingWorkflowTask]).toEqual([[], null]);
    return description;
  });
  await firstController.stop();
  const secondController = await startController();
  await environment.patchWorkflow({ metadata: { labels: { edited: 'true' } } }, workflow.name);
  await secondController.stop();
  const { events } = await operation.fetchHistory();
  expect([events.length, events.filter((event) => event.timerStartedEventAttributes)]).toEqual([historyLength, []]);

  await environment.startController();
  await resumeWorkflow(environment, workflow);
  expect(await call.result()).toMatchObject({ name: workflow.name, phase: 'Succeeded' });
});

it.for([
  ['while a controller runs', false],
  ['with its finalizer removed, while no controller runs', true],
])('fails if the Workflow is deleted %s', async ([, isForced], context) => {
  const { environment, startController, startCall, waitForSuspension, waitForNoWorkflows } =
    await createService(context);
  const controller = await startController();
  const call = await startCall(HOLD_REQUEST);
  const workflow = await waitForSuspension();
  if (isForced) {
    await controller.stop();
    await environment.patchWorkflow({ metadata: { finalizers: null } }, workflow.name);
  }
  await environment.cluster.delete(WORKFLOWS, workflow);
  if (isForced) await startController();
  expect(await call.result()).toMatchObject({
    type: 'WorkflowDeleted',
    message: expect.stringContaining(workflow.name),
  });
  await waitForNoWorkflows();
});

it('runs examples/nexus-service', async (context) => {
  const { environment, startController } = await createService(context, {}, 'pipelines');
  const template = parseYaml(readFileSync('examples/nexus-service/release.yaml', 'utf8'));
  await environment.cluster.create(WORKFLOW_TEMPLATES, {
    ...template,
    metadata: { ...template.metadata, namespace: NAMESPACE },
  });
  await startController();
  const env = { TEMPORAL_ADDRESS: server.address };
  const { stdout } = await promisify(execFile)(python, ['-B', 'examples/nexus-service/caller.py', NAMESPACE, '1.4.0'], {
    env,
  });
  expect(stdout).toBe('https://staging.example.com/1.4.0\n');
});
