// Temporal's database is restored from a backup in which the lock manager does not have the current holder.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { it } from 'vitest';
import { WORKFLOWS } from '../../../src/api/resources.ts';
import { getLockManagerId } from '../../../src/locks/protocol.ts';
import { findFreePort, TemporalDaemon } from '../../chaos/temporal-daemon.ts';
import { connectClient } from '../../support/temporal.ts';
import { ensureCondaTool } from '../../support/tools.ts';
import { createEnvironment, waitUntil } from '../test-environment.ts';

it.concurrent.for(['keep running', 'restart'])(
  'never gives a mutex two holders after a database restore, when the replicas %s',
  { timeout: 180_000 },
  async (mode, { expect, onTestFinished }) => {
    const directory = await mkdtemp(path.join(tmpdir(), 'tiphys-lock-restore-'));
    onTestFinished(() => rm(directory, { recursive: true }));
    const temporal = new TemporalDaemon(
      await ensureCondaTool('temporalio-cli', 'temporal'),
      await findFreePort(),
      directory,
    );
    onTestFinished(() => temporal.stop());
    await temporal.wipeDatabase();
    await temporal.start();
    const client = await connectClient(temporal.address);
    onTestFinished(() => client.connection.close());
    const environment = createEnvironment(temporal, { onTestFinished });

    const holders = new Set<string>();
    const holderHistory: string[] = [];
    environment.cluster.watch(
      WORKFLOWS,
      {},
      {
        onChange({ metadata, status }) {
          if (status?.phase !== 'Running') return void holders.delete(metadata.name);
          if (!holders.has(metadata.name)) holderHistory.push([...holders.add(metadata.name)].join(' and '));
        },
        onRemove() {},
      },
    );
    const getPhase = async (name) => (await environment.getWorkflow(name)).status?.phase;
    async function requestMutex(name, priority = 0) {
      await environment.submitWorkflow(
        'suspend: {}',
        { priority, synchronization: { mutexes: [{ name: 'deploy' }] } },
        name,
      );
      await waitUntil(async () => expect(await getPhase(name)).toBeDefined());
    }
    async function releaseMutex(name) {
      await waitUntil(async () => expect(await getPhase(name)).toBe('Running'));
      await environment.patchWorkflow({ status: { nodes: { [name]: { phase: 'Succeeded' } } } }, name);
      await environment.waitForCompletion(name);
    }

    const startReplicas = () => Promise.all([environment.startController(), environment.startController()]);
    await startReplicas();
    await requestMutex('earlier');
    await releaseMutex('earlier');
    // Once this has been granted, the release of the mutex is in the database.
    await requestMutex('barrier');
    await releaseMutex('barrier');
    await temporal.backUpDatabase();
    const lockWorkflow = client.workflow.getHandle(getLockManagerId(environment.taskQueue));
    const { runId: backedUpRunId } = await lockWorkflow.describe();
    await requestMutex('previous');
    await waitUntil(async () => expect(await getPhase('previous')).toBe('Running'));
    await requestMutex('holder', 2);
    await requestMutex('waiter', 1);
    await releaseMutex('previous');
    await waitUntil(async () => expect(await getPhase('holder')).toBe('Running'));
    // The worker's cached state then ends with a task that has no commands, which hides the restore from the SDK.
    await lockWorkflow.signal('ignored');
    await waitUntil(async () => {
      const { raw } = await lockWorkflow.describe();
      expect(raw.pendingWorkflowTask).toBeFalsy();
    });

    if (mode === 'restart') await environment.stop();
    await temporal.stop();
    await temporal.restoreDatabase();
    await temporal.start();
    const newRequest = requestMutex('newcomer');
    if (mode === 'restart') await startReplicas();
    await newRequest;
    // The restored lock workflow is replaced by the first update that reaches it.
    await waitUntil(async () => expect((await lockWorkflow.describe()).runId).not.toBe(backedUpRunId));
    expect(await getPhase('newcomer')).toBe('Pending');
    for (const name of ['holder', 'waiter', 'newcomer']) await releaseMutex(name);
    expect(holderHistory).toEqual(['earlier', 'barrier', 'previous', 'holder', 'waiter', 'newcomer']);
  },
);
