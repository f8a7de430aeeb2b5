import { setImmediate as settle } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ANNOTATION } from '../../../src/api/labels.ts';
import { PODS } from '../../../src/api/resources.ts';
import { PodInformer } from '../../../src/controller/pods/pod-informer.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { silentLog } from '../../support/log.ts';

const BURST_SIZE = 25;

/** `releasePod` never resolves, so its call count is the number of concurrent releases. */
async function startInformer() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const cluster = new ObjectStore();
  const releasePod = vi.fn(() => new Promise(() => {}));
  const informer = new PodInformer(
    cluster,
    { releasePod },
    { onPodChanged: () => true, onPodReleased() {} },
    silentLog,
  );
  await informer.start({});
  async function createPodBurst(annotations = {}) {
    for (let index = 0; index < BURST_SIZE; index++) {
      const metadata = { generateName: 'step-', annotations };
      await cluster.create(PODS, { metadata, spec: { containers: [] }, status: { phase: 'Succeeded' } });
    }
    await settle();
  }
  async function releaseAllPods() {
    for (const pod of informer.listPods()) informer.releasePod(pod);
    await settle();
  }
  return { releasePod, createPodBurst, releaseAllPods };
}

it('releases pods with a podGC strategy concurrently, even during a burst', async () => {
  const { releasePod, createPodBurst, releaseAllPods } = await startInformer();
  await createPodBurst({ [ANNOTATION.podGCStrategy]: 'OnPodCompletion/0s' });
  await releaseAllPods();
  expect(releasePod).toHaveBeenCalledTimes(BURST_SIZE);
});

it('defers other releases during a burst, and runs them concurrently after one minute', async () => {
  const { releasePod, createPodBurst, releaseAllPods } = await startInformer();
  await createPodBurst();
  await releaseAllPods();
  expect(releasePod).not.toHaveBeenCalled();
  vi.setSystemTime(Date.now() + 60_000);
  await createPodBurst();
  await vi.waitFor(() => expect(releasePod).toHaveBeenCalledTimes(BURST_SIZE), { timeout: 10_000 });
});
