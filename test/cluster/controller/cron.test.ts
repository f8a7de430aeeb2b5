import { expect, onTestFinished, test } from 'vitest';
import { CRON_WORKFLOWS, WORKFLOWS } from '../../../src/api/resources.ts';
import { cluster, createNamespace, startController, waitUntil } from '../../support/cluster.ts';

test('each scheduled time starts one workflow, with two replicas and across an outage of both', async () => {
  const firstReplica = await startController();
  const secondReplica = await startController({ replicaOf: firstReplica });
  const namespace = await createNamespace({ instanceID: firstReplica.instanceID });
  for (const cleanup of [firstReplica.kill, secondReplica.kill, () => namespace.delete()])
    onTestFinished(() => cleanup());
  const name = await namespace.submit(`
    kind: CronWorkflow
    spec:
      schedules: ['@every 2s']
      successfulJobsHistoryLimit: 100
      workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {duration: '0'}}]}`);
  const getCronWorkflow = () => cluster.get(CRON_WORKFLOWS, { namespace: namespace.name, name });
  const getSucceededCount = async () => (await getCronWorkflow())?.status?.succeeded ?? 0;

  await waitUntil(async () => expect(await getSucceededCount()).toBeGreaterThanOrEqual(2));
  await Promise.all([firstReplica.kill(), secondReplica.kill()]);
  const countBeforeRestart = await getSucceededCount();
  await firstReplica.start();
  await waitUntil(async () => expect(await getSucceededCount()).toBeGreaterThanOrEqual(countBeforeRestart + 3));
  await namespace.runArgo('cron', 'suspend', name);

  await waitUntil(async () => {
    const { metadata, status } = (await getCronWorkflow()) ?? {};
    const createdSeconds = Date.parse(metadata?.creationTimestamp ?? '') / 1000;
    const scheduledCount = (Date.parse(status?.lastScheduledTime ?? '') / 1000 - createdSeconds) / 2;
    const expectedNames = Array.from(
      { length: scheduledCount },
      (_, index) => `${name}-${createdSeconds + 2 * (index + 1)}`,
    );
    const workflows = await cluster.list(WORKFLOWS, { namespace: namespace.name });
    expect(workflows.map((workflow) => workflow.metadata.name)).toEqual(expectedNames);
    expect(status).toMatchObject({ active: [], succeeded: scheduledCount, failed: 0 });
  });
  expect(await namespace.runArgo('cron', 'get', name)).toMatch(/Suspended: +true/);
}, 120_000);
