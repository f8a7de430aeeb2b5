import { expect, it, onTestFinished } from 'vitest';
import { openTarget } from '../../src/client/open-target.ts';
import { compressNodes } from '../../src/storage/nodes/node-storage.ts';
import { createTargetSource } from '../../src/web/server/target-source.ts';
import { buildNodes, storeRun } from '../cli/stored-runs.ts';
import { createCliHarness } from '../support/cli.ts';

const mutexHolders = [{ mutex: 'default/Mutex/deploy', holder: 'default/holder/a' }];
const holderStatus = { phase: 'Running', synchronization: { mutex: { holding: mutexHolders } } } as const;

/** Returns the candidate lock holders that the server passes to the explanation of a waiting workflow. */
async function findLockHolders(wrapTarget = (localTarget) => localTarget) {
  const { stateDirectory } = createCliHarness();
  await storeRun(stateDirectory, 'holder', { status: holderStatus });
  await storeRun(stateDirectory, 'waiter', {
    status: { phase: 'Running', synchronization: { mutex: { waiting: mutexHolders } } },
  });
  const localTarget = await openTarget({ local: true });
  const source = createTargetSource(wrapTarget(localTarget));
  onTestFinished(source.close);
  const waiter = await source.open((await localTarget.openWorkflow('waiter')).key.uid);
  return (await waiter.getExplanationInput()).otherWorkflows;
}

it('does not report another local run as a lock holder', async () => {
  expect(await findLockHolders()).toEqual([]);
});

it('finds holders in other namespaces, and decompresses their nodes unless they are corrupt', async () => {
  const nodes = buildNodes({ id: 'a' });
  const otherWorkflows = [await compressNodes(JSON.stringify(nodes)), 'corrupt'].map((compressedNodes) => ({
    workflow: { metadata: { namespace: 'other' }, status: { ...holderStatus, compressedNodes } },
  }));
  const lockHolders = await findLockHolders((localTarget) => ({
    ...localTarget,
    kind: 'cluster',
    listWorkflows: async (query) => (query?.allNamespaces ? otherWorkflows : localTarget.listWorkflows()),
  }));
  expect(lockHolders.map(({ status }) => status.nodes)).toEqual([nodes, undefined]);
});
