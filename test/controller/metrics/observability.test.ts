// The events, metrics and logs of a controller that runs workflows on real Temporal.
import { Client, Connection } from '@temporalio/client';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { ANNOTATION, LABEL } from '../../../src/api/labels.ts';
import { CONFIG_MAPS, EVENTS, WORKFLOWS } from '../../../src/api/resources.ts';
import { startObservability } from '../../../src/controller/metrics/index.ts';
import { createRecordingLog } from '../../support/log.ts';
import { startTemporal } from '../../support/temporal.ts';
import { ControllerTestEnvironment, NAMESPACE, waitUntil } from '../test-environment.ts';
import { parseMetrics, reservePort, scrapeOverHttps } from './support.ts';

const TWO_STEPS = 'steps: [[{name: a, template: work}], [{name: b, template: work}]]';
const STEP_THEN_SUSPEND = 'steps: [[{name: a, template: work}], [{name: hold, template: gate}]]';
const buildCounter = (name) => ({ prometheus: [{ name, help: 'ends', counter: { value: '1' } }] });

let server;
let environment;
let lines;
let ports;

beforeAll(async () => {
  server = await startTemporal();
});
afterAll(() => server.stop());
beforeEach(async () => {
  environment = new ControllerTestEnvironment(server.address);
  const reservedPort = await reservePort();
  ports = { metrics: reservedPort.port };
  await reservedPort.release();
});
afterEach(() => environment.stop());

function createConfig(overrides = {}) {
  const config = JSON.stringify({ metricsConfig: { port: ports.metrics }, ...overrides });
  const metadata = { namespace: 'argo', name: 'workflow-controller-configmap' };
  return environment.cluster.create(CONFIG_MAPS, { metadata, data: { config } });
}

function startController() {
  const recording = createRecordingLog();
  lines = recording.lines;
  const options = { log: recording.log, listenAddress: '127.0.0.1', startObservability };
  return environment.startController(environment.cluster, options);
}

const scrapeMetrics = async () => parseMetrics(await scrapeOverHttps(ports.metrics));
const expectMetrics = (expected) => waitUntil(async () => expect(await scrapeMetrics()).toMatchObject(expected));
const formatPhaseSeries = (phase) => `argo_workflows_total_count{phase="${phase}",namespace="team"}`;
const listEvents = () => environment.cluster.list(EVENTS, { namespace: NAMESPACE });
const formatEvent = ({ type, reason, metadata }) =>
  `${type} ${reason} ${metadata.annotations?.[ANNOTATION.nodeName] ?? ''}`.trim();
const expectEvents = (expected) =>
  waitUntil(async () => expect((await listEvents()).map(formatEvent).sort()).toEqual(expected.toSorted()));

describe('a controller', () => {
  it('reports a workflow in events, metrics and logs', async () => {
    await createConfig();
    await startController();
    await environment.submitWorkflow(TWO_STEPS, {
      metrics: buildCounter('ends'),
      synchronization: { mutexes: [{ name: 'm' }] },
    });
    await environment.waitForCompletion();
    const nodes = ['wf', 'wf[0]', 'wf[0].a', 'wf[1]', 'wf[1].b'];
    await expectEvents([
      'Normal WorkflowRunning',
      'Normal WorkflowSucceeded',
      ...nodes.flatMap((node) => [`Normal WorkflowNodeRunning ${node}`, `Normal WorkflowNodeSucceeded ${node}`]),
    ]);
    await expectMetrics({
      [formatPhaseSeries('Pending')]: 1,
      [formatPhaseSeries('Running')]: 1,
      [formatPhaseSeries('Succeeded')]: 1,
      'argo_workflows_gauge{phase="Succeeded"}': 1,
      'argo_workflows_gauge{phase="Running"}': 0,
      'argo_workflows_pods_total_count{phase="Succeeded",namespace="team"}': 2,
      'argo_workflows_locks_taken_total{type="mutex",storage="configmap",lock_name="m",namespace="team"}': 1,
      'argo_workflows_k8s_request_total{kind="pods",verb="Create",status_code="201"}': 2,
      'argo_workflows_queue_depth_gauge{queue_name="workflow_queue"}': 0,
      argo_workflows_ends: 1,
      'tiphys_events_total{outcome="sent"}': 12,
      tiphys_history_bytes_count: 1,
      tiphys_oldest_unwritten_status_seconds: 0,
      tiphys_temporal_up: 1,
    });
    expect(lines.filter(({ msg }) => msg.startsWith('workflow '))).toMatchObject([
      { msg: 'workflow started' },
      { msg: 'workflow ended', name: 'wf', phase: 'Succeeded' },
    ]);
  });

  it('links a Workflow to its Temporal run, whose summaries can be read without the payload keys', async () => {
    await createConfig();
    await startController();
    await environment.submitWorkflow(STEP_THEN_SUSPEND);
    await environment.waitForNode('hold', 'Running');
    const { annotations } = (await environment.getWorkflow()).metadata;
    const connection = await Connection.connect({ address: server.address });
    const client = new Client({ connection, namespace: annotations['tiphys.io/temporal-namespace'] });
    const handle = client.workflow.getHandle(annotations['tiphys.io/temporal-workflow-id']);
    await waitUntil(async () => {
      const summaries = (await handle.fetchHistory()).events.flatMap(({ userMetadata }) =>
        userMetadata?.summary ? JSON.parse(Buffer.from(userMetadata.summary.data)) : [],
      );
      expect(summaries.slice(0, 2)).toEqual([
        'Tiphys: Workflow `wf` in the namespace `team`',
        'Tiphys: start `a` (0/1)',
      ]);
    });
    await connection.close();
  });

  it('increments no counter on replay, and exports the locks and phases of the cluster', async () => {
    await createConfig({ nodeEvents: { enabled: false } });
    const firstController = await startController();
    const workTemplate = { name: 'work', container: { image: 'i', command: ['c'] }, metrics: buildCounter('steps') };
    const steps = [[{ name: 'a', template: 'work' }], [{ name: 'hold', template: 'gate' }]];
    const templates = [{ name: 'main', steps }, workTemplate, { name: 'gate', suspend: {} }];
    await environment.submitWorkflow(STEP_THEN_SUSPEND, { templates, synchronization: { mutexes: [{ name: 'm' }] } });
    const { id } = await environment.waitForNode('hold', 'Running');
    await expectMetrics({ argo_workflows_steps: 1 });
    await firstController.stop();
    await startController();
    await expectMetrics({
      'argo_workflows_gauge{phase="Running"}': 1,
      'argo_workflows_locks_held{type="mutex",storage="configmap",lock_name="m",namespace="team"}': 1,
    });
    await environment.patchWorkflow({ status: { nodes: { [id]: { phase: 'Succeeded' } } } });
    await expectMetrics({ [formatPhaseSeries('Succeeded')]: 1, tiphys_run_takeovers_total: 1 });
    expect((await scrapeMetrics()).tiphys_history_bytes_sum).toBeGreaterThan(1000);
    const counterPattern = /_steps|pods_total|locks_taken|total_count\{phase="Running/;
    expect(Object.keys(await scrapeMetrics()).filter((series) => counterPattern.test(series))).toEqual([]);
    await expectEvents(['Normal WorkflowRunning', 'Normal WorkflowSucceeded']);
  });

  it('emits events for a rejected and a timed-out workflow, even if the metrics port is in use', async () => {
    const reservedPort = await reservePort();
    ports = { metrics: reservedPort.port };
    await createConfig({ nodeEvents: { enabled: false } });
    await startController();
    await environment.submitWorkflow('steps: [[{name: a, template: missing}]]', {}, 'invalid');
    await environment.submitWorkflow('suspend: {}', { activeDeadlineSeconds: 1 });
    await expectEvents([
      'Warning WorkflowFailed',
      'Normal WorkflowRunning',
      'Warning WorkflowTimedOut',
      'Warning WorkflowFailed',
    ]);
    expect((await listEvents()).find(({ involvedObject }) => involvedObject.name === 'invalid').message).toContain(
      'missing',
    );
    expect(lines.filter(({ port }) => port === reservedPort.port)).toHaveLength(1);
    await reservedPort.release();
  });

  it("attaches a step's events to its pod with sendAsPod", async () => {
    await createConfig({ nodeEvents: { sendAsPod: true }, workflowEvents: { enabled: false } });
    await startController();
    environment.shouldCompletePods = false;
    const { uid } = await environment.submitWorkflow('container: {image: i, command: [c]}');
    await environment.completePod(await environment.waitForPod(0), 3);
    await expectEvents(['Normal WorkflowNodeRunning wf', 'Warning WorkflowNodeFailed wf']);
    expect((await listEvents()).find(({ type }) => type === 'Warning')).toMatchObject({
      involvedObject: { kind: 'Pod', name: 'wf' },
      metadata: { annotations: { 'workflows.argoproj.io/workflow-uid': uid } },
    });
  });

  it('estimates durations from the newest successful workflow of the CronWorkflow, even after its deletion', async () => {
    await createConfig();
    await startController();
    const originLabels = { [LABEL.cronWorkflow]: 'nightly' };
    const buildTimestamps = (seconds) => ({
      startedAt: '2026-01-01T00:00:00Z',
      finishedAt: `2026-01-01T00:00:${seconds}Z`,
    });
    for (const [name, phase, seconds] of [
      ['older', 'Succeeded', 10],
      ['newer', 'Succeeded', 40],
      ['newest', 'Failed', 50],
    ]) {
      const metadata = { namespace: NAMESPACE, name, labels: { ...originLabels, [LABEL.completed]: 'true' } };
      const nodes = { n: { id: 'n', name: `${name}[0].a`, ...buildTimestamps(seconds) } };
      await environment.cluster.create(WORKFLOWS, {
        metadata,
        spec: {},
        status: { phase, ...buildTimestamps(seconds + 5), nodes },
      });
      await environment.cluster.delete(WORKFLOWS, metadata);
    }
    const steps = [[{ name: 'a', template: 'gate' }]];
    const spec = {
      entrypoint: 'main',
      templates: [
        { name: 'main', steps },
        { name: 'gate', suspend: {} },
      ],
    };
    await environment.cluster.create(WORKFLOWS, {
      metadata: { namespace: NAMESPACE, name: 'wf', labels: originLabels },
      spec,
    });
    expect((await environment.waitForNode('a', 'Running')).estimatedDuration).toBe(40);
    expect((await environment.getWorkflow()).status.estimatedDuration).toBe(45);
  });
});
