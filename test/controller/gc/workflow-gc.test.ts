import { beforeEach, describe, expect, test } from 'vitest';
import type { ControllerConfig } from '../../../src/api/config.ts';
import type { TTLStrategy } from '../../../src/api/index.ts';
import { LABEL } from '../../../src/api/labels.ts';
import { WORKFLOWS } from '../../../src/api/resources.ts';
import { RetentionController } from '../../../src/controller/gc/retention-controller.ts';
import { startTtlController } from '../../../src/controller/gc/ttl-controller.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { silentLog } from '../../support/log.ts';
import {
  advanceSeconds,
  attachObserver,
  completeWorkflow,
  installFakeClock,
  listWorkflowNames,
  namespace,
  resetWorkflow,
} from '../support.ts';

let cluster: ObjectStore;
let config: ControllerConfig;
beforeEach(() => {
  installFakeClock('2026-01-01T00:00:00Z');
  cluster = new ObjectStore();
  config = {};
});

const buildServices = () => ({ cluster, getConfig: () => config, log: silentLog, controllerNamespace: 'argo' });

async function createCompletedWorkflow(name: string, phase: string, ttlStrategy?: TTLStrategy, status = {}) {
  await cluster.create(WORKFLOWS, { metadata: { namespace, name }, spec: { ttlStrategy } });
  await completeWorkflow(cluster, name, phase, status);
}

describe('ttlStrategy', () => {
  const startController = () => attachObserver(cluster, startTtlController(buildServices()));

  test('deletes a workflow after the TTL of its phase', async () => {
    startController();
    startController();
    const strategy = { secondsAfterFailure: 10, secondsAfterCompletion: 3_000_000 };
    for (const phase of ['Succeeded', 'Failed', 'Error'])
      await createCompletedWorkflow(phase.toLowerCase(), phase, strategy);
    await createCompletedWorkflow('other-phase', 'Failed', { secondsAfterSuccess: 0 });
    await advanceSeconds(10);
    expect(await listWorkflowNames(cluster)).toHaveLength(4);
    await advanceSeconds(1);
    expect(await listWorkflowNames(cluster)).toEqual(['other-phase', 'succeeded']);
  });

  test('prefers the spec, then the template, then the default', async () => {
    config = { workflowDefaults: { spec: { ttlStrategy: { secondsAfterCompletion: 30 } } } };
    const storedStatus = { storedWorkflowTemplateSpec: { ttlStrategy: { secondsAfterCompletion: 20 } } };
    await createCompletedWorkflow('spec', 'Succeeded', { secondsAfterCompletion: 10 }, storedStatus);
    await createCompletedWorkflow('template', 'Succeeded', undefined, storedStatus);
    await createCompletedWorkflow('default', 'Succeeded');
    await advanceSeconds(15);
    startController();
    for (const expectedNames of [['default', 'template'], ['default'], []]) {
      await advanceSeconds(0);
      expect(await listWorkflowNames(cluster)).toEqual(expectedNames);
      await advanceSeconds(10);
    }
  });

  test('retains a retried workflow, even if the watch has not reported the retry', async () => {
    const { watch } = startController();
    await createCompletedWorkflow('retried', 'Failed', { secondsAfterFailure: 5 });
    await advanceSeconds(1);
    watch.stop();
    await resetWorkflow(cluster, 'retried');
    await advanceSeconds(60);
    expect(await listWorkflowNames(cluster)).toEqual(['retried']);
  });

  test('postpones the deletion when the TTL is extended', async () => {
    startController();
    await createCompletedWorkflow('extended', 'Succeeded', { secondsAfterCompletion: 5 });
    await advanceSeconds(1);
    const spec = { ttlStrategy: { secondsAfterCompletion: 30 } };
    await cluster.patch(WORKFLOWS, { namespace, name: 'extended' }, { spec });
    await advanceSeconds(29);
    expect(await listWorkflowNames(cluster)).toEqual(['extended']);
    await advanceSeconds(1);
    expect(await listWorkflowNames(cluster)).toEqual([]);
  });

  test('waits for the archival of a workflow that matches archiveLabelSelector', async () => {
    config = { persistence: { archive: true, archiveLabelSelector: { matchLabels: { keep: 'yes' } } } };
    for (const name of ['selected', 'unselected'])
      await createCompletedWorkflow(name, 'Succeeded', { secondsAfterCompletion: 0 });
    const setLabels = (labels: object) =>
      cluster.patch(WORKFLOWS, { namespace, name: 'selected' }, { metadata: { labels } });
    await setLabels({ keep: 'yes' });
    startController();
    await advanceSeconds(60);
    expect(await listWorkflowNames(cluster)).toEqual(['selected']);
    await setLabels({ [LABEL.archivingStatus]: 'Archived' });
    await advanceSeconds(0);
    expect(await listWorkflowNames(cluster)).toEqual([]);
  });
});

test('retentionPolicy retains the newest workflows of each phase, and applies config changes', async () => {
  for (const _replica of [1, 2]) attachObserver(cluster, new RetentionController(buildServices()));
  for (const phase of ['Succeeded', 'Failed', 'Error']) {
    for (const age of [1, 2, 3]) {
      await createCompletedWorkflow(`${phase.toLowerCase()}-${age}`, phase);
      await advanceSeconds(1);
    }
  }
  await resetWorkflow(cluster, 'failed-1');
  await advanceSeconds(60);
  expect(await listWorkflowNames(cluster)).toHaveLength(9);
  config = { retentionPolicy: { completed: 2, failed: 1 } };
  await advanceSeconds(60);
  expect(await listWorkflowNames(cluster)).toEqual(['failed-1', 'failed-3', 'succeeded-2', 'succeeded-3']);
});
