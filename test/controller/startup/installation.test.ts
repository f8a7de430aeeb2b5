// Several installations share one real Temporal namespace. Each environment is a cluster with its objects and keys.
import { hostname } from 'node:os';
import { Client, Connection } from '@temporalio/client';
import { describe, expect, it } from 'vitest';
import { CONFIG_MAPS, PODS } from '../../../src/api/resources.ts';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { INSTALLATION_CONFIG_MAP } from '../../../src/controller/startup/installation.ts';
import { getLockManagerId } from '../../../src/locks/protocol.ts';
import { listPollerHosts } from '../../../src/temporal/client/task-queue.ts';
import { terminateAllWorkflows } from '../../../src/temporal/client/termination.ts';
import { TemporalWorkflowClient } from '../../../src/temporal/client/workflow-client.ts';
import { startTemporal } from '../../support/temporal.ts';
import { ControllerTestEnvironment, waitUntil } from '../test-environment.ts';

/** The task queue of every installation of version 0.1.0. */
const LEGACY_QUEUE = 'tiphys';
const DERIVED_QUEUE = /^tiphys-[0-9a-f]{12}$/;
const INSTALLATION_KEY = { namespace: 'argo', name: INSTALLATION_CONFIG_MAP };
const MUTEX = { synchronization: { mutexes: [{ name: 'deploy' }] } };

class InstallationEnvironment extends ControllerTestEnvironment {
  /** Without `taskQueue`, the controller derives one. */
  startReplica(taskQueue?: string) {
    this.taskQueue = taskQueue;
    return this.startController();
  }

  async getTaskQueue() {
    return Object.values((await this.cluster.get(CONFIG_MAPS, INSTALLATION_KEY)).data).at(-1);
  }

  /** The workflow requests the mutex, runs one pod and suspends. */
  async submitWithMutex(name, expectedPhase) {
    const metadata = await this.submitWorkflow(
      'steps: [[{name: a, template: work}], [{name: b, template: gate}]]',
      MUTEX,
      name,
    );
    await waitUntil(async () => expect((await this.getWorkflow(name)).status?.phase).toBe(expectedPhase));
    if (expectedPhase === 'Running') await this.waitForSuspendNode(name);
    return metadata;
  }

  waitForSuspendNode(name) {
    return waitUntil(async () => {
      const node = Object.values((await this.getWorkflow(name)).status.nodes).find(({ type }) => type === 'Suspend');
      expect(node?.phase).toBe('Running');
      return node;
    });
  }

  async resumeAndExpectSuccess(name) {
    const { id } = await this.waitForSuspendNode(name);
    await this.patchWorkflow({ status: { nodes: { [id]: { phase: 'Succeeded' } } } }, name);
    expect((await this.waitForCompletion(name)).status.phase).toBe('Succeeded');
  }
}

async function setUpClusters({ onTestFinished }) {
  const server = await startTemporal();
  const client = new Client({ connection: await Connection.connect({ address: server.address }) });
  const [production, staging] = [
    new InstallationEnvironment(server.address),
    new InstallationEnvironment(server.address),
  ];
  onTestFinished(async () => {
    await Promise.all([production.stop(), staging.stop(), client.connection.close()]);
    await server.stop();
  });
  const describeRun = (metadata) => client.workflow.getHandle(formatWorkflowId(metadata)).describe();
  return { client, production, staging, describeRun };
}

describe.concurrent('installations on one Temporal namespace', { timeout: 120_000 }, () => {
  it('have separate runs, locks and drains, even if one is a clone of the other', async (context) => {
    const { client, production, staging, describeRun } = await setUpClusters(context);
    await Promise.all([production.startReplica(), production.startReplica()]);
    const { data } = await production.cluster.get(CONFIG_MAPS, INSTALLATION_KEY);
    expect(Object.values(data)).toEqual([expect.stringMatching(DERIVED_QUEUE)]);
    await staging.cluster.create(CONFIG_MAPS, { metadata: INSTALLATION_KEY, data });
    await staging.startReplica();

    const holder = await production.submitWithMutex('holder', 'Running');
    const stagingHolder = await staging.submitWithMutex('holder', 'Running');
    const workflowClient = new TemporalWorkflowClient(client, await production.getTaskQueue());
    await waitUntil(async () =>
      expect(await Array.fromAsync(workflowClient.listOpenWorkflows())).toEqual([
        { namespace: 'team', name: 'holder', uid: holder.uid },
      ]),
    );
    await staging.stop();
    await terminateAllWorkflows(client, await staging.getTaskQueue(), 'drained');
    expect((await describeRun(stagingHolder)).status.name).toBe('TERMINATED');
    expect((await describeRun(holder)).status.name).toBe('RUNNING');
    await production.resumeAndExpectSuccess('holder');
  });

  it('preserve their runs and locks across the upgrade; the second on a shared task queue migrates', async (context) => {
    const { client, production, staging, describeRun } = await setUpClusters(context);
    const lockWorkflow = client.workflow.getHandle(getLockManagerId(LEGACY_QUEUE));
    await staging.startReplica(LEGACY_QUEUE);
    const stagingHolder = await staging.submitWithMutex('holder', 'Running');
    await staging.submitWithMutex('waiter', 'Pending');
    await staging.stop();
    await lockWorkflow.terminate();
    await production.startReplica(LEGACY_QUEUE);
    const holder = await production.submitWithMutex('holder', 'Running');
    await production.submitWithMutex('waiter', 'Pending');
    await production.stop();
    const getRunIds = async () => [(await describeRun(holder)).runId, (await lockWorkflow.describe()).runId];
    const expectedRunIds = await getRunIds();

    await production.startReplica();
    await staging.startReplica();
    expect(await production.getTaskQueue()).toBe(LEGACY_QUEUE);
    expect(await staging.getTaskQueue()).toMatch(DERIVED_QUEUE);
    await waitUntil(async () => expect((await describeRun(stagingHolder)).taskQueue).toMatch(DERIVED_QUEUE));
    for (const environment of [production, staging]) {
      await environment.submitWithMutex('later', 'Pending');
      expect((await environment.getWorkflow('waiter')).status.phase).toBe('Pending');
    }
    expect(await getRunIds()).toEqual(expectedRunIds);
    for (const environment of [production, staging]) {
      for (const name of ['holder', 'waiter', 'later']) await environment.resumeAndExpectSuccess(name);
      expect(environment.createdPodNames).toHaveLength(3);
    }
  });

  it('join the task queue of an idle replica of 0.1.0 only if its pod is in their cluster', async (context) => {
    const { client, production, staging } = await setUpClusters(context);
    await production.startReplica(LEGACY_QUEUE);
    await waitUntil(async () => expect(await listPollerHosts(client, LEGACY_QUEUE)).toEqual([hostname()]));
    await staging.startReplica();
    expect(await staging.getTaskQueue()).toMatch(DERIVED_QUEUE);
    production.shouldCompletePods = false;
    await production.cluster.create(PODS, { metadata: { namespace: 'argo', name: hostname() } });
    await production.startReplica();
    expect(await production.getTaskQueue()).toBe(LEGACY_QUEUE);
  });

  it('move their runs and locks to a new task queue if their ConfigMap is deleted', async (context) => {
    const { production, describeRun } = await setUpClusters(context);
    const controller = await production.startReplica();
    const holder = await production.submitWithMutex('holder', 'Running');
    const previousQueue = await production.getTaskQueue();
    await production.cluster.delete(CONFIG_MAPS, INSTALLATION_KEY);
    await expect(controller.terminated).rejects.toThrow('ConfigMap argo/tiphys-installation was deleted');
    await controller.stop();

    await production.startReplica();
    await production.submitWithMutex('waiter', 'Pending');
    await production.resumeAndExpectSuccess('holder');
    expect((await describeRun(holder)).taskQueue).not.toBe(previousQueue);
    await production.resumeAndExpectSuccess('waiter');
    expect(production.createdPodNames).toHaveLength(2);
  });
});
