import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { PODS } from '../../../src/api/resources.ts';
import { cluster, createNamespace, type TestNamespace, waitUntil } from '../../support/cluster.ts';

let namespace: TestNamespace;

beforeAll(async () => {
  namespace = await createNamespace();
});
afterAll(() => namespace.delete());

const buildShellContainer = (script) => ({ image: 'busybox', command: ['sh', '-c', script] });
const buildWorkflow = (mainTemplate, spec = {}) => ({
  spec: { entrypoint: 'main', templates: [{ name: 'main', ...mainTemplate }], ...spec },
});
const getTerminatedState = (name) => namespace.listCreatedPods(name)[0].status.containerStatuses[0].state.terminated;

describe.concurrent('on a kubelet', () => {
  it("a deleted workflow's mutex is released only after its pod has terminated", async () => {
    const synchronization = { mutexes: [{ name: 'shared' }] };
    const slowExitContainer = buildShellContainer('trap "sleep 4; exit 1" TERM; echo ready; sleep 600 & wait');
    const holderName = await namespace.submit(buildWorkflow({ synchronization, container: slowExitContainer }));
    await waitUntil(async () =>
      expect(await namespace.runKubectl('logs', holderName, '-c', 'main')).toContain('ready'),
    );
    const waiterName = await namespace.submit(
      buildWorkflow({ container: buildShellContainer('true') }, { synchronization }),
    );
    await namespace.waitForWorkflow(waiterName, ({ status }) => status?.synchronization?.mutex?.waiting?.length);
    await namespace.runArgo('delete', holderName);
    await namespace.waitForCompletion(waiterName);
    await waitUntil(() => {
      expect(Date.parse(namespace.listCreatedPods(waiterName)[0].metadata.creationTimestamp)).toBeGreaterThanOrEqual(
        Date.parse(getTerminatedState(holderName).finishedAt),
      );
    });
  });

  it('podGC deletes a pod once its outcome is in the status', async () => {
    const podGC = { strategy: 'OnPodSuccess', deleteDelayDuration: '0s' };
    const { metadata, status } = await namespace.runWorkflow(
      buildWorkflow({ container: buildShellContainer('true') }, { podGC }),
    );
    expect(status.phase).toBe('Succeeded');
    await waitUntil(async () => expect(await cluster.get(PODS, metadata)).toBeUndefined());
    expect(namespace.listCreatedPods(metadata.name)).toHaveLength(1);
  });
});
