// Tests one Helm release, from install to uninstall. Each test depends on the previous one.
import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { buildValueArguments, CHART_DIRECTORY, findHelm } from '../../../scripts/manifests.ts';
import {
  createNamespace,
  environment,
  generateUniqueName,
  publishImage,
  runInCluster,
  type TestNamespace,
  waitUntil,
} from '../../support/cluster.ts';
import { CLUSTER_DIR } from '../support/commands.ts';
import { listReferencedMetrics, queries } from '../support/monitoring.ts';

/** No other test needs this CRD. */
const MISSING_CRD = 'crd/workflowartifactgctasks.argoproj.io';
const EXISTING_CRD = 'crd/workflows.argoproj.io';
const ROLLOUT_TIMEOUT_MS = 240_000;
const SUSPENDING_WORKFLOW = `
metadata: {name: NAME}
spec:
  entrypoint: main
  synchronization: {mutexes: [{name: turn}]}
  templates:
    - name: main
      steps:
        - [{name: gate, template: gate}]
        - [{name: say, template: say}]
    - {name: gate, suspend: {}}
    - name: say
      script: {image: busybox, command: [sh], source: echo hello}
`;

let namespace: TestNamespace;
let valueFlags: string[];
let existingVersion: string;

const runHelm = async (...args: string[]) => runInCluster(await findHelm(), ['-n', namespace.name, ...args]);
const getField = (object: string, name: string) => namespace.runKubectl('get', object, `-o=jsonpath={${name}}`);
const waitForRollout = () =>
  namespace
    .runKubectl('rollout', 'status', 'deployment/tiphys', `--timeout=${ROLLOUT_TIMEOUT_MS}ms`)
    .catch(async (cause) => {
      throw new Error(await namespace.runKubectl('logs', 'deployment/tiphys'), { cause });
    });

/** Returns chart values that run the executor image (for Node), with the build and libc mounted from the host. */
async function publishControllerImage() {
  const rootfs = path.join(CLUSTER_DIR, 'executor');
  const imageConfig = JSON.parse(await readFile(`${rootfs}.json`, 'utf8'));
  const image = generateUniqueName('tiphys/controller');
  await publishImage(
    image,
    rootfs,
    JSON.stringify({ ...imageConfig, User: '1000:1000', Entrypoint: ['node', environment.tiphys] }),
  );
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  const libraryDirectory = path.dirname(sharedObjects.find((file) => file.includes('/libc.so')) ?? '');
  const directories = Object.entries({ tree: path.resolve(CHART_DIRECTORY, '../../..'), libraries: libraryDirectory });
  return {
    images: { controller: image, executor: environment.executorImage },
    extraVolumes: directories.map(([name, path]) => ({ name, hostPath: { path } })),
    extraVolumeMounts: directories.map(([name, mountPath]) => ({ name, mountPath, readOnly: true })),
  };
}

async function scrapeEveryPod(): Promise<string[]> {
  const pods = await namespace.runKubectl('get', 'pods', '-l=app.kubernetes.io/name=tiphys', '-o=name');
  const metricsResponses = pods.match(/tiphys-\S+/g)?.map((pod) => {
    return namespace.runKubectl(
      'get',
      `--raw=/api/v1/namespaces/${namespace.name}/pods/https:${pod}:9090/proxy/metrics`,
    );
  });
  return (await Promise.all(metricsResponses ?? [])).join('').split('\n');
}

beforeAll(async () => {
  const instanceID = generateUniqueName('instance');
  namespace = await createNamespace({ instanceID });
  await namespace.runKubectl('delete', MISSING_CRD, '--ignore-not-found');
  existingVersion = await getField(EXISTING_CRD, '.metadata.resourceVersion');
  valueFlags = buildValueArguments({
    ...(await publishControllerImage()),
    temporal: { address: environment.temporalAddress.replace('127.0.0.1', '10.244.0.1') },
    namespaced: true,
    settings: { instanceID },
  });
  await runHelm('install', 'tiphys', CHART_DIRECTORY, ...valueFlags);
  await waitForRollout();
}, 2 * ROLLOUT_TIMEOUT_MS);
afterAll(() => namespace.delete());

test('two replicas start, with permissions in their own namespace only', async () => {
  expect(await getField('deployment/tiphys', '.status.readyReplicas')).toBe('2');
  const impersonationFlag = `--as=system:serviceaccount:${namespace.name}:tiphys`;
  await expect(namespace.runKubectl('get', 'pods', '--all-namespaces', impersonationFlag)).rejects.toThrow('Forbidden');
  await expect(namespace.runKubectl('get', 'secret/minio', impersonationFlag)).rejects.toThrow('Forbidden');
});

test(
  'a workflow continues through an upgrade that replaces both replicas',
  async () => {
    const name = await namespace.submit(SUSPENDING_WORKFLOW.replace('NAME', 'upgraded'));
    await namespace.waitForNode(name, 'gate', 'Running');
    await runHelm('upgrade', 'tiphys', CHART_DIRECTORY, ...valueFlags, '--set=logLevel=debug');
    await waitForRollout();
    await namespace.runArgo('resume', name);
    expect((await namespace.waitForCompletion(name)).status?.phase).toBe('Succeeded');
  },
  2 * ROLLOUT_TIMEOUT_MS,
);

test('the replicas export every metric and label that the dashboard and the alerts read', async () => {
  await namespace.submit(['holder', 'waiter'].map((name) => SUSPENDING_WORKFLOW.replace('NAME', name)).join('---'));
  await namespace.submit({ kind: 'CronWorkflow', spec: { schedules: ['never'], workflowSpec: {} } });
  await waitUntil(async () => {
    const lines = await scrapeEveryPod();
    const isExported = ({ name, labels }) =>
      lines.some((line) => line.split(/[{ ]/)[0] === name && labels.every((label) => line.includes(`${label}="`)));
    expect(queries.flatMap(listReferencedMetrics).filter((metric) => !isExported(metric))).toEqual([]);
  });
});

test('the release creates only the missing CRD, and uninstalling it keeps the CRDs and the Workflows', async () => {
  expect(await runHelm('get', 'manifest', 'tiphys')).toContain(path.basename(MISSING_CRD));
  await runHelm('upgrade', 'tiphys', CHART_DIRECTORY, ...valueFlags, '--set=replicas=0,crds.install=false');
  await runHelm('uninstall', 'tiphys');
  expect(await getField(MISSING_CRD, '.metadata.deletionTimestamp')).toBe('');
  expect(await getField(EXISTING_CRD, '.metadata.resourceVersion')).toBe(existingVersion);
  expect((await namespace.getWorkflow('upgraded')).status?.phase).toBe('Succeeded');
});
