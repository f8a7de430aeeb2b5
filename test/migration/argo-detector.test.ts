import { expect, it, onTestFinished } from 'vitest';
import { CONFIG_MAPS, LEASES, PODS } from '../../src/api/resources.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import { ArgoControllerDetector } from '../../src/migration/argo-detector.ts';
import { createRecordingLog } from '../support/log.ts';

const HOUR_MS = 3_600_000;

function startDetector(cluster, instanceID?) {
  const { log, lines } = createRecordingLog();
  const detector = new ArgoControllerDetector({ cluster, namespace: 'argo', instanceID, log });
  onTestFinished(() => detector.stop());
  return { detector, lines };
}

async function createClusterWithArgoPod({ ready: readyStatus = 'True', electionDisabled = 'true' }) {
  const cluster = new ObjectStore();
  await cluster.create(CONFIG_MAPS, {
    metadata: { namespace: 'argo', name: 'blue-settings' },
    data: { instanceID: 'blue' },
  });
  const key = { namespace: 'argo', name: 'argo-0' };
  const env = [{ name: 'LEADER_ELECTION_DISABLE', value: electionDisabled }];
  await cluster.create(PODS, {
    metadata: { ...key, labels: { app: 'workflow-controller' } },
    spec: { containers: [{ name: 'controller', args: ['--configmap', 'blue-settings'], env }] },
  });
  await cluster.patch(PODS, key, { status: { conditions: [{ type: 'Ready', status: readyStatus }] } });
  return cluster;
}

it('detects an Argo controller pod that holds no Lease', async () => {
  await expect(startDetector(await createClusterWithArgoPod({}), 'blue').detector.confirmedAbsent).rejects.toThrow(
    'its pod argo/argo-0 is ready',
  );
});

it.each([
  ['has another instance ID', {}, undefined],
  ['is not ready', { ready: 'False' }, 'blue'],
  ['has leader election enabled', { electionDisabled: 'false' }, 'blue'],
])('ignores a pod that %s', async (_, pod, instanceID) => {
  const { detector, lines } = startDetector(await createClusterWithArgoPod(pod), instanceID);
  await detector.confirmedAbsent;
  expect(lines).toEqual([]);
});

it.each([
  [-HOUR_MS, []],
  [HOUR_MS, [{ seconds: 1 }]],
])(
  'waits at most for the duration of a Lease that was renewed at an offset of %i ms',
  async (offsetMs, expectedLines) => {
    const cluster = new ObjectStore();
    const metadata = { namespace: 'argo', name: 'workflow-controller' };
    await cluster.create(LEASES, { metadata });
    const spec = {
      holderIdentity: 'argo-0',
      leaseDurationSeconds: 1,
      renewTime: new Date(Date.now() + offsetMs).toISOString(),
    };
    await cluster.patch(LEASES, metadata, { spec });
    const { detector, lines } = startDetector(cluster);
    await detector.confirmedAbsent;
    expect(lines).toMatchObject(expectedLines);
  },
);

it('logs one error for the pods that Argo creates after startup', () => {
  const { detector, lines } = startDetector(new ObjectStore());
  const buildPod = (name, offsetMs, layout) => ({
    metadata: {
      name,
      creationTimestamp: new Date(Date.now() + offsetMs).toISOString(),
      annotations: { 'tiphys.io/layout': JSON.stringify(layout) },
    },
  });
  const argoLayout = { argo: {} };
  for (const pod of [
    buildPod('old', 0, argoLayout),
    buildPod('tiphys', 30_000, {}),
    buildPod('new', 30_000, argoLayout),
    buildPod('next', 30_000, argoLayout),
  ])
    detector.onPodChanged(pod);
  expect(lines).toMatchObject([{ msg: expect.stringContaining('/new') }]);
});
