// Migration to and from the real Argo. ARGO_CONTROLLER and ARGO_EXECUTOR are the paths of its static binaries.
import { chmod, cp, mkdir, mkdtemp } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { CONFIG_MAPS, CRON_WORKFLOWS, PODS, WORKFLOWS } from '../../../src/api/resources.ts';
import { cluster, getNode, publishImage, startService, type TestNamespace, waitUntil } from '../../support/cluster.ts';
import { CLUSTER_DIR } from '../support/commands.ts';
import { buildShellContainer, createGate, createInstance } from '../support/migration.ts';

const { ARGO_CONTROLLER = '', ARGO_EXECUTOR = '' } = process.env;
const MINUTE_MS = 60_000;
const buildStep = (name, template = name, extraFields = {}) => ({ name, template, ...extraFields });
const buildArguments = (value) => ({ arguments: { parameters: [{ name: 'value', value }] } });
const VALUE_INPUT = { inputs: { parameters: [{ name: 'value' }] } };
const NOOP_TEMPLATE = { name: 'quick', container: buildShellContainer('true') };
const buildEqualsTemplate = (expected) => ({
  name: 'equals',
  ...VALUE_INPUT,
  container: {
    ...buildShellContainer(`echo "$VALUE"; [ "$VALUE" = '${expected}' ]`),
    env: [{ name: 'VALUE', value: '{{inputs.parameters.value}}' }],
  },
});

async function startArgo(configMap) {
  const variables = {
    DEFAULT_REQUEUE_TIME: '1s',
    LEADER_ELECTION_IDENTITY: 'argo-0',
    LEADER_ELECTION_LEASE_DURATION: '5s',
    LEADER_ELECTION_RENEW_DEADLINE: '3s',
    LEADER_ELECTION_RETRY_PERIOD: '1s',
  };
  const command = [
    ...['env', ...Object.entries(variables).map((pair) => pair.join('=')), ARGO_CONTROLLER],
    ...['-n', 'argo', '--configmap', configMap, '--kubeconfig', path.join(CLUSTER_DIR, 'kubeconfig')],
    ...['--executor-image', 'argoexec:peer', '--qps', '200', '--burst', '400'],
  ];
  const argo = await startService('argo', command, (output) => output.includes('new leader'));
  onTestFinished(() => argo.kill());
  return argo;
}

/** Each case migrates once it has `initialPhases`, and succeeds only if earlier outputs reach the later steps. */
function buildCases({ buildGatedContainer }) {
  const blockedTemplate = { name: 'blocked', container: buildGatedContainer('true') };
  const buildMutexFields = (name) => ({ synchronization: { mutexes: [{ name }] } });
  const semaphore = { synchronization: { semaphores: [{ configMapKeyRef: { name: 'limits', key: 'one' } }] } };
  return {
    'fan-out': {
      initialPhases: { 'each(1:b)': 'Running' },
      podCount: 6,
      templates: [
        {
          name: 'main',
          parallelism: 2,
          steps: [
            [buildStep('list')],
            [buildStep('each', 'each', { withParam: '{{steps.list.outputs.result}}', ...buildArguments('{{item}}') })],
            [buildStep('equals', 'equals', buildArguments('{{steps.each.outputs.parameters.out}}'))],
          ],
        },
        { name: 'list', script: { image: 'busybox', command: ['sh'], source: `echo '["a","b","c","d"]'` } },
        {
          name: 'each',
          ...VALUE_INPUT,
          container: buildGatedContainer('printf {{inputs.parameters.value}}! > /tmp/out'),
          outputs: { parameters: [{ name: 'out', valueFrom: { path: '/tmp/out' } }] },
        },
        buildEqualsTemplate('["a!","b!","c!","d!"]'),
      ],
    },
    'back-off': {
      initialPhases: { 'flaky(0)': 'Failed' },
      podCount: 2,
      templates: [
        { name: 'main', steps: [[buildStep('flaky')]] },
        {
          name: 'flaky',
          retryStrategy: { limit: 1, backoff: { duration: '60s' } },
          container: buildShellContainer('[ {{retries}} = 1 ]'),
        },
      ],
    },
    suspend: {
      initialPhases: { pause: 'Running' },
      podCount: 2,
      templates: [
        {
          name: 'main',
          steps: [
            [buildStep('first')],
            [buildStep('pause')],
            [buildStep('equals', 'equals', buildArguments('{{workflow.outputs.parameters.shared}}'))],
          ],
        },
        {
          name: 'first',
          container: buildShellContainer('printf global > /tmp/out'),
          outputs: { parameters: [{ name: 'out', globalName: 'shared', valueFrom: { path: '/tmp/out' } }] },
        },
        { name: 'pause', suspend: {} },
        buildEqualsTemplate('global'),
      ],
    },
    'exit-handler': {
      initialPhases: { blocked: 'Running' },
      podCount: 3,
      phase: 'Failed',
      onExit: 'exit-handler',
      templates: [
        { name: 'main', container: buildShellContainer('exit 3') },
        {
          name: 'exit-handler',
          steps: [[buildStep('blocked')], [buildStep('equals', 'equals', buildArguments('{{workflow.status}}'))]],
        },
        blockedTemplate,
        buildEqualsTemplate('Failed'),
      ],
    },
    daemon: {
      initialPhases: { client: 'Running' },
      podCount: 4,
      templates: [
        {
          name: 'main',
          dag: {
            tasks: [
              buildStep('server'),
              buildStep('idler'),
              buildStep('client', 'client', { depends: 'server && idler' }),
              buildStep('fetch', 'fetch', { depends: 'client', ...buildArguments('{{tasks.server.ip}}') }),
            ],
          },
        },
        { name: 'server', daemon: true, container: buildShellContainer('httpd -f -p 8080 -h /etc') },
        {
          name: 'idler',
          daemon: true,
          container: buildShellContainer('sleep 600'),
          sidecars: [{ name: 'side', ...buildShellContainer('sleep 600') }],
        },
        {
          name: 'client',
          container: buildGatedContainer('true'),
          sidecars: [{ name: 'side', ...buildShellContainer('sleep 600') }],
        },
        {
          name: 'fetch',
          ...VALUE_INPUT,
          container: buildShellContainer('wget -O- http://{{inputs.parameters.value}}:8080/hosts'),
        },
      ],
    },
    kinds: {
      initialPhases: { set: 'Running', resource: 'Running', inline: 'Running', referred: 'Running' },
      podCount: 6,
      templates: [
        {
          name: 'main',
          dag: {
            tasks: [
              buildStep('set'),
              buildStep('resource'),
              { name: 'inline', inline: { container: buildGatedContainer('echo inline') } },
              { name: 'referred', templateRef: { name: 'library', template: 'save' } },
              buildStep('load', 'load', {
                depends: 'referred',
                arguments: { artifacts: [{ name: 'file', from: '{{tasks.referred.outputs.artifacts.file}}' }] },
              }),
              buildStep('equals', 'equals', {
                depends: 'set && resource && inline',
                ...buildArguments('{{tasks.resource.outputs.parameters.state}} {{tasks.inline.outputs.result}}'),
              }),
            ],
          },
        },
        {
          name: 'set',
          containerSet: {
            volumeMounts: blockedTemplate.container.volumeMounts,
            containers: [
              { name: 'one', ...buildGatedContainer('true'), volumeMounts: undefined },
              { name: 'two', ...buildShellContainer('true'), dependencies: ['one'] },
            ],
          },
        },
        {
          name: 'resource',
          resource: {
            action: 'create',
            manifest: JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'awaited' } }),
            successCondition: 'data.state == done',
          },
          outputs: { parameters: [{ name: 'state', valueFrom: { jsonPath: '{.data.state}' } }] },
        },
        {
          name: 'load',
          inputs: { artifacts: [{ name: 'file', path: '/tmp/in' }] },
          container: buildShellContainer('grep saved /tmp/in'),
        },
        buildEqualsTemplate('done inline'),
      ],
    },
    holder: {
      initialPhases: { pause: 'Running' },
      podCount: 1,
      ...buildMutexFields('whole'),
      templates: [
        { name: 'main', ...semaphore, steps: [[buildStep('pause')], [buildStep('quick')]] },
        { name: 'pause', suspend: {} },
        NOOP_TEMPLATE,
      ],
    },
    'mutex-waiter': {
      isWaiting: true,
      podCount: 1,
      ...buildMutexFields('whole'),
      templates: [{ ...NOOP_TEMPLATE, name: 'main' }],
    },
    'semaphore-waiter': {
      isWaiting: true,
      podCount: 1,
      templates: [{ ...NOOP_TEMPLATE, name: 'main', ...semaphore }],
    },
  };
}

async function startCases(namespace: TestNamespace) {
  const gate = await createGate();
  const cases = Object.entries(buildCases(gate));
  const saveTemplate = {
    name: 'save',
    container: gate.buildGatedContainer('echo saved > /tmp/file'),
    outputs: { artifacts: [{ name: 'file', path: '/tmp/file' }] },
  };
  await namespace.submit([
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'limits' }, data: { one: '1' } },
    { kind: 'WorkflowTemplate', metadata: { name: 'library' }, spec: { templates: [saveTemplate] } },
  ]);
  const submitCase = ([name, { initialPhases, isWaiting, podCount, phase, ...spec }]) =>
    namespace.submit({ metadata: { name }, spec: { entrypoint: 'main', volumes: gate.volumes, ...spec } });
  await Promise.all(cases.filter(([, { isWaiting }]) => !isWaiting).map(submitCase));
  for (const [name, { initialPhases = {} }] of cases)
    for (const [node, phase] of Object.entries(initialPhases)) await namespace.waitForNode(name, node, phase);
  for (const waiter of cases.filter(([, { isWaiting }]) => isWaiting))
    await namespace.waitForWorkflow(await submitCase(waiter), ({ status }) => status?.synchronization);

  return {
    async unblock() {
      expect(namespace.listCreatedPods('back-off'), 'the migration must happen during the backoff').toHaveLength(1);
      await gate.open();
      await waitUntil(() =>
        cluster.patch(CONFIG_MAPS, { namespace: namespace.name, name: 'awaited' }, { data: { state: 'done' } }),
      );
    },
    async finish() {
      await namespace.waitForCompletion('fan-out');
      for (const [name, { isWaiting }] of cases)
        if (isWaiting) expect(namespace.listCreatedPods(name), name).toEqual([]);
      await namespace.runArgo('resume', 'suspend', 'holder');
      for (const [name, { podCount, phase = 'Succeeded' }] of cases) {
        const { status } = await namespace.waitForCompletion(name, 70_000);
        const failedNodes = Object.values(status.nodes).filter((node) => node.phase !== 'Succeeded');
        const expectedFailures = { 'back-off': ['flaky(0)'], 'exit-handler': ['exit-handler'] }[name] ?? [];
        expect
          .soft([status.phase, namespace.listCreatedPods(name).length], `${name}: ${status.message}`)
          .toEqual([phase, podCount]);
        expect
          .soft(
            failedNodes.map(({ displayName }) => displayName),
            JSON.stringify(failedNodes),
          )
          .toEqual(expectedFailures);
      }
      const retriedWorkflow = await namespace.getWorkflow('back-off');
      const backoffMs =
        Date.parse(getNode(retriedWorkflow, 'flaky(1)').startedAt) -
        Date.parse(getNode(retriedWorkflow, 'flaky(0)').finishedAt);
      expect(backoffMs).toBeGreaterThanOrEqual(MINUTE_MS);
      await waitUntil(async () => {
        const pods = await cluster.list(PODS, { namespace: namespace.name });
        const leakedPods = pods.filter(
          ({ metadata, status }) => metadata.finalizers?.length || status.phase === 'Running',
        );
        expect(leakedPods.map(({ metadata }) => metadata.name)).toEqual([]);
      }, 40_000);
    },
  };
}

describe.skipIf(!ARGO_CONTROLLER)('with Argo', { timeout: 210_000 }, () => {
  beforeAll(async () => {
    const rootfs = await mkdtemp(path.join(CLUSTER_DIR, 'argoexec-'));
    await cp(ARGO_EXECUTOR, path.join(rootfs, 'bin/argoexec'));
    await mkdir(path.join(rootfs, 'tmp'));
    for (const directory of ['.', 'tmp']) await chmod(path.join(rootfs, directory), 0o1777);
    await publishImage('argoexec', rootfs, JSON.stringify({ Env: ['PATH=/bin'] }));
  });

  test('Tiphys does not start while Argo runs, and takes over after it stops', async () => {
    const { id, namespace, runTiphys, startTiphys } = await createInstance();
    const argo = await startArgo(id);
    const runningCases = await startCases(namespace);
    expect(JSON.parse(await runTiphys('preflight', '-o', 'json', '--managed-namespace', namespace.name)).ready).toBe(
      true,
    );
    await expect(startTiphys()).rejects.toThrow('argo-0 is renewing the Lease');
    await argo.kill();
    await startTiphys();
    await runningCases.unblock();
    await runningCases.finish();
  });

  test('Tiphys retries a workflow that failed under Argo, and terminates one that Argo started', async () => {
    const { id, namespace, startTiphys } = await createInstance();
    const gate = await createGate();
    const argo = await startArgo(id);
    const fixableTemplate = {
      name: 'fixable',
      container: { ...gate.buildGatedContainer(''), ...buildShellContainer('[ -e /gate/open ]') },
    };
    const templates = [
      { name: 'main', steps: [[buildStep('quick')], [buildStep('fixable')]] },
      NOOP_TEMPLATE,
      fixableTemplate,
    ];
    const sleepingName = await namespace.submit({
      spec: { entrypoint: 'main', templates: [{ name: 'main', container: buildShellContainer('sleep 600') }] },
    });
    const { metadata, status } = await namespace.runWorkflow({
      spec: { entrypoint: 'main', volumes: gate.volumes, templates },
    });
    expect(status.phase).toBe('Failed');
    await namespace.waitForNode(sleepingName, sleepingName, 'Running');
    await argo.kill();
    await startTiphys();
    await gate.open();
    await namespace.runArgo('retry', metadata.name);
    await namespace.runArgo('terminate', sleepingName);
    expect((await namespace.waitForCompletion(metadata.name)).status.phase).toBe('Succeeded');
    expect(namespace.listCreatedPods(metadata.name)).toHaveLength(3);
    expect((await namespace.waitForCompletion(sleepingName, 25_000)).status.message).toContain('Terminate');
  });

  test('Argo takes over after a drain', async () => {
    const { id, namespace, runTiphys, startTiphys } = await createInstance();
    await startTiphys();
    const runningCases = await startCases(namespace);
    await expect(runTiphys('drain', '--timeout', '1')).rejects.toThrow('not finished');
    await runningCases.unblock();
    await runTiphys('drain');
    expect(namespace.listCreatedPods('fan-out')).toHaveLength(3);
    await startArgo(id);
    await runningCases.finish();
  });

  test('a CronWorkflow runs once for a scheduled time during a migration, in both directions', async () => {
    const { id, namespace, runTiphys, startTiphys } = await createInstance();
    const waitForNextMinute = () => sleep(MINUTE_MS - (Date.now() % MINUTE_MS) + 1000);
    const waitForSuccessCount = (count) =>
      waitUntil(async () => {
        const cron = await cluster.get(CRON_WORKFLOWS, { namespace: namespace.name, name: 'ticker' });
        expect(cron.status.succeeded).toBe(count);
      }, 80_000);
    const argo = await startArgo(id);
    const workflowSpec = { entrypoint: 'quick', templates: [NOOP_TEMPLATE] };
    const spec = { schedules: ['* * * * *'], startingDeadlineSeconds: 50, workflowSpec };
    await namespace.submit({ kind: 'CronWorkflow', metadata: { name: 'ticker' }, spec });
    await waitForSuccessCount(1);
    await argo.kill();
    await waitForNextMinute();
    await startTiphys();
    await waitForSuccessCount(2);
    await runTiphys('drain');
    await waitForNextMinute();
    await argo.start();
    await waitForSuccessCount(3);
    const workflows = await cluster.list(WORKFLOWS, { namespace: namespace.name });
    const scheduledSeconds = workflows.map(({ metadata }) => Number(metadata.name.slice('ticker-'.length)));
    expect(scheduledSeconds.map((seconds) => seconds - scheduledSeconds[0])).toEqual([0, 60, 120]);
    expect(namespace.listCreatedPods()).toHaveLength(3);
  });
});
