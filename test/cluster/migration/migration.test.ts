// Argo controller detection, `tiphys drain`, `tiphys preflight` and the codec server. See also argo-peer.test.ts.
import { expect, onTestFinished, test } from 'vitest';
import { LEASES, PODS } from '../../../src/api/resources.ts';
import {
  cluster,
  environment,
  findFreeClusterPort,
  forwardPort,
  runInCluster,
  waitUntil,
} from '../../support/cluster.ts';
import { buildShellContainer, createGate, createInstance } from '../support/migration.ts';

const runTemporal = (...args) => runInCluster('temporal', [...args, '--address', environment.temporalAddress]);
const buildLeaseRenewal = () => ({ renewTime: new Date().toISOString().replace('Z', '000Z') });
const buildSpec = (template) => ({ entrypoint: 'main', templates: [{ name: 'main', ...template }] });

test("a controller starts once Argo's Lease has expired, and stops when it is renewed", async () => {
  const { id, startTiphys } = await createInstance();
  const lease = { namespace: 'argo', name: `workflow-controller-${id}` };
  await cluster.create(LEASES, {
    metadata: lease,
    spec: { holderIdentity: 'argo-0', leaseDurationSeconds: 3, ...buildLeaseRenewal() },
  });
  const controller = await startTiphys();
  const renewTimer = setInterval(() => cluster.patch(LEASES, lease, { spec: buildLeaseRenewal() }), 300);
  onTestFinished(() => clearInterval(renewTimer));
  await waitUntil(() =>
    expect(controller.readLog()).toMatch(/^tiphys: .*argo-0 is renewing the Lease .* Stop it first/m),
  );
  await expect(startTiphys()).rejects.toThrow('is renewing the Lease');
});

test('a drain waits for running pods, starts none and closes the Temporal run, and --undo resumes the workflow', async () => {
  const { namespace, runTiphys, startTiphys } = await createInstance();
  const gate = await createGate();
  const controller = await startTiphys();
  const name = await namespace.submit({
    spec: {
      entrypoint: 'main',
      volumes: gate.volumes,
      templates: [
        { name: 'main', steps: ['daemon', 'first', 'second'].map((name) => [{ name, template: name }]) },
        { name: 'daemon', daemon: true, container: buildShellContainer('sleep 600') },
        { name: 'first', container: gate.buildGatedContainer('true') },
        { name: 'second', container: buildShellContainer('true') },
      ],
    },
  });
  await namespace.waitForNode(name, 'first', 'Running');
  await expect(runTiphys('drain', '--timeout', '1')).rejects.toMatchObject({
    stdout: expect.stringMatching(/^Waiting for pod \S+-first-\d+\n$/),
    stderr: expect.stringContaining('the drain timed out'),
  });
  await gate.open();
  expect(await runTiphys('drain')).toContain('Drained');
  expect((await namespace.waitForNode(name, 'second', 'Pending')).message).toContain('tiphys drain');
  const pods = await cluster.list(PODS, { namespace: namespace.name });
  expect(pods.map(({ metadata }) => metadata.finalizers)).toEqual([undefined, undefined]);
  const { uid } = (await namespace.getWorkflow(name)).metadata;
  expect(await runTemporal('workflow', 'describe', '-o', 'json', '-w', `${namespace.name}/${name}/${uid}`)).toContain(
    'TERMINATED',
  );
  await waitUntil(() => expect(controller.readLog()).toContain('has been drained'));

  await runTiphys('drain', '--undo');
  await startTiphys();
  expect((await namespace.waitForCompletion(name)).status.phase).toBe('Succeeded');
  expect(namespace.listCreatedPods(name)).toHaveLength(3);
});

test('preflight lists the objects that would be rejected or behave differently', async () => {
  const { namespace, runTiphys } = await createInstance({ initialDelay: '5s', navColor: 'red' });
  const hdfs = {
    container: buildShellContainer('true'),
    inputs: { artifacts: [{ name: 'in', path: '/in', hdfs: { path: '/x' } }] },
  };
  const buildCronSpec = (schedule) => ({
    schedules: [schedule],
    workflowSpec: buildSpec({ container: buildShellContainer('true') }),
  });
  await namespace.submit([
    {
      kind: 'WorkflowTemplate',
      metadata: { name: 'valid' },
      spec: buildSpec({ container: buildShellContainer('true') }),
    },
    { kind: 'WorkflowTemplate', metadata: { name: 'hadoop' }, spec: buildSpec(hdfs) },
    { kind: 'WorkflowTemplate', metadata: { name: 'mistyped' }, spec: { templates: 5 } },
    {
      kind: 'WorkflowTemplate',
      metadata: { name: 'dangling' },
      spec: buildSpec({ steps: [[{ name: 'a', template: 'b' }]] }),
    },
    { kind: 'CronWorkflow', metadata: { name: 'never' }, spec: buildCronSpec('61 * * * *') },
    { kind: 'CronWorkflow', metadata: { name: 'often' }, spec: buildCronSpec('@every 5m') },
    { metadata: { name: 'unresolved' }, spec: { workflowTemplateRef: { name: 'gone' } } },
    { metadata: { name: 'completed', labels: { 'workflows.argoproj.io/completed': 'true' } }, spec: buildSpec(hdfs) },
  ]);
  const runPreflight = (...args) =>
    runTiphys('preflight', '--managed-namespace', namespace.name, ...args).catch((error) => error);
  const { code, stdout } = await runPreflight('-o', 'json');
  const { ready, checked, remarks } = JSON.parse(stdout);
  expect([code, ready, checked]).toMatchObject([1, false, { WorkflowTemplate: 4, CronWorkflow: 2, Workflow: 1 }]);
  const namespaceIssues = remarks.filter((issue) => issue.namespace === namespace.name);
  expect(Object.fromEntries(namespaceIssues.map(({ name, verdict }) => [name, verdict]))).toEqual({
    hadoop: 'refused',
    mistyped: 'refused',
    dangling: 'refused',
    never: 'refused',
    often: 'differs',
    unresolved: 'refused',
  });
  expect(remarks.filter(({ kind }) => kind === 'ConfigMap')).toMatchObject([
    { message: 'initialDelay: this has no effect' },
  ]);
  expect((await runPreflight()).stdout).toContain(
    `refused: WorkflowTemplate ${namespace.name}/hadoop: spec.templates.main.inputs.artifacts.in.hdfs:`,
  );
});

test('the Temporal CLI decodes payloads only for a user who may read the workflows of their namespace', async () => {
  const { id, namespace, startTiphys } = await createInstance();
  const bindClusterRole = (role, account) =>
    namespace.runKubectl(
      'create',
      'clusterrolebinding',
      `${id}-${role}`,
      `--clusterrole=${role}`,
      `--serviceaccount=${account}`,
    );
  await namespace.runKubectl('create', 'serviceaccount', 'reader');
  await namespace.runKubectl('create', 'clusterrole', id, '--verb=get', '--resource=workflows.argoproj.io');
  await Promise.all([
    bindClusterRole(id, `${namespace.name}:reader`),
    bindClusterRole('system:auth-delegator', 'argo:tiphys'),
  ]);
  const port = await findFreeClusterPort();
  await startTiphys('--codec-port', String(port), '--listen-address', '127.0.0.1');
  const { metadata } = await namespace.runWorkflow({
    spec: buildSpec({ container: buildShellContainer('echo a-private-value') }),
  });
  const createBearerHeader = async (account) =>
    `Bearer ${(await namespace.runKubectl('create', 'token', account)).trim()}`;
  const showHistory = (...args) =>
    runTemporal('workflow', 'show', '-o', 'json', '-w', `${namespace.name}/${metadata.name}/${metadata.uid}`, ...args);
  expect(await showHistory()).not.toContain('a-private-value');
  // The default account may read only the workflows of its own namespace.
  const teamHeader = await createBearerHeader('default');
  const codec = ['--codec-endpoint', `http://127.0.0.1:${port}`, '--codec-auth', teamHeader];
  const decoded = [...(await showHistory(...codec)).matchAll(/"data": "([^"]+)"/g)].map(([, text]) => atob(text));
  expect(decoded.join()).toContain('a-private-value');

  const { events } = JSON.parse(await showHistory());
  const [payload] = events[0].workflowExecutionStartedEventAttributes.input.payloads;
  const forwarded = await forwardPort(port);
  onTestFinished(forwarded.stop);
  async function getDecodeStatus(authorization, namespaceName) {
    const payloads = [{ ...payload, metadata: { ...payload.metadata, namespace: btoa(namespaceName) } }];
    const request = { method: 'POST', body: JSON.stringify({ payloads }), headers: { authorization } };
    return (await fetch(`http://127.0.0.1:${forwarded.port}/decode`, request)).status;
  }
  expect([
    await getDecodeStatus(teamHeader, 'argo'),
    await getDecodeStatus(teamHeader, ''),
    await getDecodeStatus(await createBearerHeader('reader'), ''),
    await getDecodeStatus('Bearer invalid', namespace.name),
  ]).toEqual([403, 403, 200, 401]);
});
