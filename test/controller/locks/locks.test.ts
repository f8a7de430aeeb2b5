// Locks and parallelism on a Temporal server. A contender is a suspend template, which holds its locks until resumed.
import { afterAll, describe, expect, it } from 'vitest';
import { SemaphoreChecker } from '../../../bench/support/semaphore-checker.ts';
import { CONTROLLER_CONFIG_MAP } from '../../../src/api/instance.ts';
import { LABEL } from '../../../src/api/labels.ts';
import { CONFIG_MAPS, NAMESPACES, PODS, WORKFLOWS } from '../../../src/api/resources.ts';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { DATABASE_LIMITS_CONFIG_MAP } from '../../../src/controller/locks/limits.ts';
import { getLockManagerId } from '../../../src/locks/protocol.ts';
import { terminateAllWorkflows } from '../../../src/temporal/client/termination.ts';
import { LOCK_UPDATE, POLL_SIGNAL } from '../../../src/temporal/contract.ts';
import { startTemporal } from '../../support/temporal.ts';
import { ControllerTestEnvironment, NAMESPACE, waitUntil } from '../test-environment.ts';

const MUTEX = { mutexes: [{ name: 'shared' }] };
const SEMAPHORE = { semaphores: [{ configMapKeyRef: { name: 'limits', key: 'slots' } }] };
const POD_WITH_MUTEX = '{synchronization: {mutexes: [{name: shared}]}, container: {image: i, command: [c]}}';
const EVENTS_PER_RUN = 60;

const {
  address,
  client,
  stop: stopTemporal,
} = await startTemporal({ dynamicConfig: { 'limit.historyCount.suggestContinueAsNew': EVENTS_PER_RUN } });
afterAll(stopTemporal);

class LockTestEnvironment extends ControllerTestEnvironment {
  lockManager = client.workflow.getHandle(getLockManagerId(this.taskQueue));

  async setConfigMap(data, name = 'limits', namespace = NAMESPACE) {
    if (await this.cluster.get(CONFIG_MAPS, { namespace, name }))
      await this.cluster.patch(CONFIG_MAPS, { namespace, name }, { data });
    else await this.cluster.create(CONFIG_MAPS, { metadata: { namespace, name }, data });
  }

  async submitContender(name, phase, spec, namespace = NAMESPACE) {
    const templates = [{ name: 'main', suspend: {} }];
    const metadata = await this.cluster.create(WORKFLOWS, {
      metadata: { namespace, name },
      spec: { entrypoint: 'main', templates, ...spec },
    });
    const getPhase = async () => (await this.cluster.get(WORKFLOWS, metadata)).status?.phase;
    await waitUntil(async () => expect(await getPhase()).toBe(phase));
    return metadata;
  }

  waitForRunning(...names) {
    return waitUntil(async () => {
      const runningWorkflows = (await this.cluster.list(WORKFLOWS, {})).filter(
        ({ status }) => status?.phase === 'Running',
      );
      expect(runningWorkflows.map(({ metadata }) => metadata.name).sort()).toEqual(names);
    });
  }

  resumeWorkflow(name) {
    return this.patchWorkflow({ status: { nodes: { [name]: { phase: 'Succeeded' } } } }, name);
  }

  deleteWorkflow(name) {
    return this.cluster.delete(WORKFLOWS, { namespace: NAMESPACE, name });
  }

  /** Once another workflow has acquired and released a lock, the lock manager has applied every earlier message. */
  async flushLockManager(name) {
    await this.submitContender(name, 'Running', { synchronization: { mutexes: [{ name }] } });
    await this.resumeWorkflow(name);
    await this.waitForCompletion(name);
  }
}

async function startEnvironment({ onTestFinished }) {
  const environment = new LockTestEnvironment(address);
  onTestFinished(() => environment.stop());
  return { environment, controller: await environment.startController() };
}

const terminateWorkflow = (metadata) => client.workflow.getHandle(formatWorkflowId(metadata)).terminate();

describe('locks', () => {
  it('are granted in order and within the limit, on two replicas and across continue-as-new', async (context) => {
    const { environment } = await startEnvironment(context);
    await environment.startController();
    await environment.setConfigMap({ slots: '0' });
    const checker = new SemaphoreChecker(environment.cluster, NAMESPACE, 3);
    const names = Array.from({ length: 18 }, (_, index) => `w${index}`);
    await Promise.all(
      names.map((name, index) =>
        environment.submitContender(name, 'Pending', { synchronization: SEMAPHORE, priority: index % 5 }),
      ),
    );
    await waitUntil(async () => {
      for (const { metadata } of checker.waiting.values()) {
        const { raw } = await client.workflow.getHandle(formatWorkflowId(metadata)).describe();
        expect(raw.pendingWorkflowTask).toBeFalsy();
      }
    });
    const firstRun = await environment.lockManager.describe();
    await environment.setConfigMap({ slots: '3' });
    await waitUntil(() => expect(checker.succeeded.size).toBe(names.length));
    expect(checker).toMatchObject({ maxHolderCount: 3, outOfOrder: [] });
    const lastRun = await environment.lockManager.describe();
    expect(lastRun.runId).not.toBe(firstRun.runId);
    expect(lastRun.historyLength).toBeLessThan(2 * EVENTS_PER_RUN);
  });

  it('have their lock manager terminated with the workflows by a drain', async (context) => {
    const { environment, controller } = await startEnvironment(context);
    const holder = await environment.submitContender('holder', 'Running', { synchronization: MUTEX });
    await controller.stop();
    await terminateAllWorkflows(client, environment.taskQueue, 'drained');
    for (const handle of [environment.lockManager, client.workflow.getHandle(formatWorkflowId(holder))])
      expect((await handle.describe()).status.name).toBe('TERMINATED');
  });

  it('start no lock manager until one is requested, and reject a missing or invalid limit by name', async (context) => {
    const { environment } = await startEnvironment(context);
    await environment.submitWorkflow('steps: [[{name: a, template: work}]]');
    await environment.waitForCompletion();
    await expect(environment.lockManager.describe()).rejects.toThrow('not found');

    const getRejectionMessage = async (name, synchronization) => {
      await environment.submitContender(name, 'Error', { synchronization });
      return (await environment.getWorkflow(name)).status.message;
    };
    const prefix = 'cannot get the limit of semaphore team/ConfigMap/limits/slots from ConfigMap team/limits';
    expect(await getRejectionMessage('no-map', { ...SEMAPHORE, ...MUTEX })).toBe(
      `${prefix}: configmaps "limits" not found`,
    );
    await environment.setConfigMap({ slots: 'private' });
    expect(await getRejectionMessage('bad', SEMAPHORE)).toBe(
      `${prefix}: the value of 'slots' must be a non-negative integer`,
    );
    await environment.setConfigMap({ 'team.db': '1' }, DATABASE_LIMITS_CONFIG_MAP, 'argo');
    expect(await getRejectionMessage('no-key', { semaphores: [{ database: { key: 'x' } }] })).toContain(
      "argo/tiphys-semaphores: it has no key 'team.x'",
    );

    const synchronization = {
      semaphores: [{ database: { key: 'db' } }],
      mutexes: [{ name: 'db', database: true }, { name: 'shared' }],
    };
    await environment.submitContender('first', 'Running', { synchronization });
    await environment.submitContender('second', 'Pending', {
      synchronization: { semaphores: synchronization.semaphores },
    });
  });

  it('of type database are rejected while the config names a lock database, but remain held', async (context) => {
    const { environment } = await startEnvironment(context);
    const synchronization = { mutexes: [{ name: 'deploy', database: true }] };
    await environment.submitContender('holder', 'Running', { synchronization });
    await environment.setConfigMap({ synchronization: 'postgresql: {host: postgres}' }, CONTROLLER_CONFIG_MAP, 'argo');
    await environment.submitContender('rejected', 'Error', { synchronization });
    expect((await environment.getWorkflow('rejected')).status.message).toContain(
      'cannot acquire mutex team/Database/deploy: the controller\'s "synchronization" setting names a lock database',
    );
    await environment.flushLockManager('local');
    await environment.waitForRunning('holder');
  });

  it("are granted to a holder's step before a workflow that waits for that holder", async (context) => {
    const { environment } = await startEnvironment(context);
    const innerTemplate = {
      name: 'inner',
      synchronization: { mutexes: [{ name: 'inner' }] },
      container: { image: 'i', command: ['c'] },
    };
    const main = { name: 'main', steps: [[{ name: 'hold', template: 'gate' }], [{ name: 'in', template: 'inner' }]] };
    await environment.submitContender('wf', 'Running', {
      synchronization: MUTEX,
      templates: [main, innerTemplate, { name: 'gate', suspend: {} }],
    });
    await environment.submitContender('both', 'Pending', {
      priority: 9,
      synchronization: { mutexes: [{ name: 'shared' }, { name: 'inner' }] },
    });
    await environment.patchWorkflow({
      status: { nodes: { [(await environment.waitForNode('hold', 'Running')).id]: { phase: 'Succeeded' } } },
    });
    await environment.waitForRunning('both');
  });

  it('are granted to a loop with more waiters than are sent, and to a workflow that has running pods', async (context) => {
    const { environment } = await startEnvironment(context);
    await environment.setConfigMap({ slots: '150' });
    environment.shouldCompletePods = false;
    await environment.submitContender('holder', 'Running', { synchronization: MUTEX });
    const templates = [
      {
        name: 'main',
        steps: [
          [
            { name: 'long', template: 'work' },
            { name: 'locked', template: 'locked' },
          ],
        ],
      },
      {
        name: 'locked',
        synchronization: MUTEX,
        steps: [[{ name: 'item', template: 'item', withSequence: { count: '230' } }]],
      },
      { name: 'item', synchronization: SEMAPHORE, suspend: { duration: '0' } },
      { name: 'work', container: { image: 'i', command: ['c'] } },
    ];
    await environment.submitContender('wf', 'Running', { templates });
    await environment.runPod(await environment.waitForPod(0));
    await environment.waitForNode('long', 'Running');
    await environment.resumeWorkflow('holder');
    await environment.waitForNode('locked', 'Succeeded');
  });

  it.for(['intact', 'lost'])(
    'remain held until the pod of a holder deleted during downtime terminates, if the lock manager is %s',
    async (managerState, context) => {
      const { environment, controller } = await startEnvironment(context);
      environment.shouldCompletePods = false;
      const holder = await environment.submitWorkflow(POD_WITH_MUTEX);
      const pod = await environment.waitForPod(0);
      await environment.cluster.patch(
        PODS,
        { namespace: NAMESPACE, name: pod },
        { spec: { nodeName: 'host', terminationGracePeriodSeconds: 600 } },
      );
      await environment.runPod(pod);
      await environment.submitContender('next', 'Pending', { synchronization: MUTEX });
      await controller.stop();
      await terminateWorkflow(holder);
      await environment.deleteWorkflow('wf');
      if (managerState === 'lost') await environment.lockManager.terminate();
      await environment.startController();
      await environment.flushLockManager('probe');
      expect((await environment.getWorkflow('next')).status.phase).toBe('Pending');
      await environment.completePod(pod, 143);
      await environment.waitForRunning('next');
    },
  );

  it('keep their holder and queue order when Temporal loses the lock manager and the holder', async (context) => {
    const { environment } = await startEnvironment(context);
    const holder = await environment.submitContender('holder', 'Running', { synchronization: MUTEX });
    await environment.submitContender('low', 'Pending', { synchronization: MUTEX, priority: 1 });
    await environment.submitContender('high', 'Pending', { synchronization: MUTEX, priority: 2 });
    await environment.lockManager.terminate();
    await terminateWorkflow(holder);
    await environment.submitContender('newcomer', 'Pending', { synchronization: MUTEX });
    await environment.flushLockManager('probe');
    await environment.waitForRunning('holder');
    await environment.resumeWorkflow('holder');
    await environment.waitForRunning('high');
    await environment.deleteWorkflow('high');
    await environment.waitForRunning('low');
  });

  it('are unaffected by signals from another client', async (context) => {
    const { environment } = await startEnvironment(context);
    await environment.submitContender('holder', 'Running', { synchronization: MUTEX });
    const holder = formatWorkflowId((await environment.getWorkflow('holder')).metadata);
    const waiter = await environment.submitContender('waiter', 'Pending', { synchronization: MUTEX });
    await environment.lockManager.signal(LOCK_UPDATE, [{ run: holder, end: { pods: [] } }]);
    await client.workflow.getHandle(formatWorkflowId(waiter)).signal(POLL_SIGNAL, { kind: 'locksGranted' });
    const handle = client.workflow.getHandle(formatWorkflowId(waiter));
    const { runId } = await handle.describe();
    // Temporal may reject a signal that is concurrent with the continue-as-new.
    while ((await handle.describe()).runId === runId)
      await Promise.allSettled(Array.from({ length: 20 }, () => handle.signal('unknown')));
    await environment.flushLockManager('probe');
    await environment.waitForRunning('holder');
    await environment.resumeWorkflow('holder');
    await environment.waitForRunning('waiter');
  });
});

describe('parallelism', () => {
  it('counts running workflows, limits each namespace separately, and applies config and label changes', async (context) => {
    const { environment } = await startEnvironment(context);
    const updateConfig = (data) => environment.setConfigMap(data, CONTROLLER_CONFIG_MAP, 'argo');
    await environment.submitContender('early', 'Running');
    await updateConfig({ parallelism: '2', namespaceParallelism: '1' });
    await environment.submitContender('low', 'Pending');
    await environment.submitContender('high', 'Pending', { priority: 5 });
    expect((await environment.getWorkflow('low')).status.message).toContain('too many workflows are already running');
    await environment.submitContender('other', 'Running', {}, 'second');
    await environment.submitContender('third', 'Pending', {}, 'third');
    await environment.resumeWorkflow('early');
    await environment.waitForRunning('high', 'other');
    await updateConfig({ parallelism: '9' });
    await environment.waitForRunning('high', 'other', 'third');
    await environment.cluster.create(NAMESPACES, {
      metadata: { name: NAMESPACE, labels: { [LABEL.parallelismLimit]: '2' } },
    });
    await environment.waitForRunning('high', 'low', 'other', 'third');
  });

  it('does not queue a workflow for its locks while it waits for a parallelism slot', async (context) => {
    const { environment } = await startEnvironment(context);
    await environment.setConfigMap({ parallelism: '1' }, CONTROLLER_CONFIG_MAP, 'argo');
    const lockedTemplate = { name: 'locked', synchronization: MUTEX, suspend: { duration: '0' } };
    const main = { name: 'main', steps: [[{ name: 'hold', template: 'gate' }], [{ name: 'in', template: 'locked' }]] };
    await environment.submitContender('wf', 'Running', {
      templates: [main, lockedTemplate, { name: 'gate', suspend: {} }],
    });
    await environment.submitContender('urgent', 'Pending', { priority: 9, synchronization: MUTEX });
    await environment.patchWorkflow({
      status: { nodes: { [(await environment.waitForNode('hold', 'Running')).id]: { phase: 'Succeeded' } } },
    });
    await environment.waitForRunning('urgent');
  });
});
