import * as fc from 'fast-check';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { type Cluster, ClusterError } from '../../../src/api/cluster.ts';
import type { CronWorkflow } from '../../../src/api/index.ts';
import { LABEL } from '../../../src/api/labels.ts';
import { CRON_WORKFLOWS, WORKFLOW_TEMPLATES, WORKFLOWS } from '../../../src/api/resources.ts';
import { CronController } from '../../../src/controller/cron/index.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { silentLog } from '../../support/log.ts';
import { advanceSeconds, attachObserver, completeWorkflow, installFakeClock, namespace } from '../support.ts';

const START_TIME = '2026-01-01T12:00:30Z';
const key = { namespace, name: 'cron' };
const workflowSpec = { entrypoint: 'main', templates: [{ name: 'main', suspend: {} }] };

let cluster: ObjectStore;
/** The scheduled time of every created workflow, including deleted ones. */
let createdTimes: string[];

function resetCluster(startTime = START_TIME) {
  installFakeClock(startTime);
  cluster = new ObjectStore();
  createdTimes = [];
  const observedUids = new Set();
  cluster.watch(
    WORKFLOWS,
    {},
    {
      onChange({ metadata: { uid, annotations } }) {
        if (!observedUids.has(uid))
          createdTimes.push(annotations?.['workflows.argoproj.io/scheduled-time']?.slice(11, 16) ?? '');
        observedUids.add(uid);
      },
      onRemove() {},
    },
  );
}
beforeEach(() => resetCluster());

const startReplica = (client: Cluster = cluster) =>
  attachObserver(client, new CronController({ cluster: client, getConfig: () => ({}), log: silentLog }, {}));
const formatWorkflowName = (time: string) => `cron-${Date.parse(`2026-01-01T${time}Z`) / 1000}`;
const getCron = async () => (await cluster.get(CRON_WORKFLOWS, key)) as Required<CronWorkflow>;
const getWorkflow = (time: string) => cluster.get(WORKFLOWS, { namespace, name: formatWorkflowName(time) });

async function createCron(spec: object = {}, metadata: object = {}) {
  const object = { metadata: { ...key, ...metadata }, spec: { schedules: ['* * * * *'], workflowSpec, ...spec } };
  await cluster.create(CRON_WORKFLOWS, object);
  await advanceSeconds(0);
}

async function patchCronSpec(spec: object) {
  await cluster.patch(CRON_WORKFLOWS, key, { spec });
  await advanceSeconds(0);
}

async function completeScheduledWorkflow(time: string, phase: string) {
  await completeWorkflow(cluster, formatWorkflowName(time), phase);
  await advanceSeconds(0);
}

describe('with two replicas', () => {
  beforeEach(() => {
    startReplica();
    startReplica();
  });

  test("creates a workflow with Argo's name, labels, annotations and owner", async () => {
    const workflowMetadata = { labels: { team: 'a' }, annotations: { note: 'b' }, finalizers: ['a.io/keep'] };
    const labels = { [LABEL.instanceId]: 'blue', [LABEL.creator]: 'ann', private: 'yes' };
    await createCron(
      { schedules: ['31 17 * * *', '31 17 1 1 *'], timezone: 'Asia/Kolkata', workflowMetadata },
      { labels },
    );
    await advanceSeconds(29);
    expect(createdTimes).toEqual([]);
    await advanceSeconds(3600);
    expect(createdTimes).toEqual(['12:01']);
    const { metadata, status } = await getCron();
    const workflow = await getWorkflow('12:01');
    expect(workflow).toMatchObject({
      spec: workflowSpec,
      metadata: {
        annotations: { 'workflows.argoproj.io/scheduled-time': '2026-01-01T12:01:00Z', note: 'b' },
        finalizers: ['a.io/keep'],
        ownerReferences: [{ kind: 'CronWorkflow', name: 'cron', uid: metadata.uid, controller: true }],
      },
    });
    expect(workflow?.metadata.labels).toEqual({
      [LABEL.instanceId]: 'blue',
      [LABEL.creator]: 'ann',
      [LABEL.cronWorkflow]: 'cron',
      team: 'a',
    });
    expect(status).toMatchObject({
      phase: 'Active',
      lastScheduledTime: '2026-01-01T12:01:00Z',
      active: [{ kind: 'Workflow', name: formatWorkflowName('12:01'), uid: workflow?.metadata.uid }],
    });
    expect(metadata.annotations?.['cronworkflows.argoproj.io/last-used-schedule']).toBe(
      'CRON_TZ=Asia/Kolkata 31 17 * * *,CRON_TZ=Asia/Kolkata 31 17 1 1 *',
    );
  });

  test('Forbid skips scheduled times while a workflow is running', async () => {
    await createCron({ concurrencyPolicy: 'Forbid' });
    await advanceSeconds(180);
    await completeScheduledWorkflow('12:01', 'Succeeded');
    await advanceSeconds(60);
    expect(createdTimes).toEqual(['12:01', '12:04']);
  });

  test('Forbid defers the last scheduled time until its deadline', async () => {
    await createCron({ concurrencyPolicy: 'Forbid', startingDeadlineSeconds: 40 });
    await advanceSeconds(180);
    await completeScheduledWorkflow('12:01', 'Succeeded');
    await advanceSeconds(80);
    await completeScheduledWorkflow('12:03', 'Succeeded');
    await advanceSeconds(15);
    expect(createdTimes).toEqual(['12:01', '12:03', '12:05']);
  });

  test('Replace terminates only the earlier workflow', async () => {
    await createCron({ concurrencyPolicy: 'Replace' });
    await advanceSeconds(120);
    expect((await getWorkflow('12:01'))?.spec.shutdown).toBe('Terminate');
    expect((await getWorkflow('12:02'))?.spec).toEqual(workflowSpec);
  });

  test('counts each workflow once, and applies the history limits', async () => {
    await createCron({ failedJobsHistoryLimit: 0, successfulJobsHistoryLimit: 2 });
    for (const [index, phase] of ['Succeeded', 'Error', 'Succeeded', 'Failed', 'Succeeded'].entries()) {
      await advanceSeconds(60);
      await completeScheduledWorkflow(`12:0${index + 1}`, phase);
    }
    expect((await getCron()).status).toMatchObject({ active: [], succeeded: 3, failed: 2 });
    const remainingWorkflows = await cluster.list(WORKFLOWS, {});
    expect(remainingWorkflows.map(({ metadata }) => metadata.name)).toEqual([
      formatWorkflowName('12:03'),
      formatWorkflowName('12:05'),
    ]);
  });

  test('counts a workflow that is deleted on completion, but not one that is deleted while running', async () => {
    await createCron();
    await advanceSeconds(120);
    void completeWorkflow(cluster, formatWorkflowName('12:01'), 'Succeeded');
    for (const time of ['12:01', '12:02'])
      void cluster.delete(WORKFLOWS, { namespace, name: formatWorkflowName(time) });
    await advanceSeconds(0);
    expect((await getCron()).status).toMatchObject({ active: [], succeeded: 1, failed: 0 });
  });

  test('stopStrategy stops scheduling', async () => {
    await createCron({ stopStrategy: { expression: 'cronworkflow.failed >= 1' } });
    await advanceSeconds(120);
    await completeScheduledWorkflow('12:01', 'Failed');
    await completeScheduledWorkflow('12:02', 'Succeeded');
    await advanceSeconds(600);
    expect(createdTimes).toEqual(['12:01', '12:02']);
    expect(await getCron()).toMatchObject({
      metadata: { labels: { 'cronworkflows.argoproj.io/completed': 'true' } },
      status: { phase: 'Stopped', succeeded: 1, failed: 1 },
    });
  });

  test('evaluates `when` with the last scheduled time and the labels', async () => {
    const intervalCondition =
      'cronworkflow.lastScheduledTime == nil || (now() - cronworkflow.lastScheduledTime).Seconds() > 150';
    await createCron(
      { when: `{{= ${intervalCondition} }} && {{cronworkflow.labels.go}} == yes` },
      { labels: { go: 'yes' } },
    );
    await advanceSeconds(420);
    expect(createdTimes).toEqual(['12:01', '12:04', '12:07']);
  });

  test('submits no past scheduled time after a resume or a schedule change', async () => {
    await createCron({ suspend: true });
    await advanceSeconds(100);
    await patchCronSpec({ suspend: false, schedules: ['3 * * * *'] });
    await advanceSeconds(120);
    await patchCronSpec({ schedules: ['4,5 * * * *'] });
    await advanceSeconds(600);
    expect(createdTimes).toEqual(['12:03', '12:05']);
  });

  test('catches up on one scheduled time within the deadline after a resume', async () => {
    await createCron({ startingDeadlineSeconds: 600 });
    await advanceSeconds(60);
    await patchCronSpec({ suspend: true });
    await advanceSeconds(240);
    await patchCronSpec({ suspend: false });
    expect(createdTimes).toEqual(['12:01', '12:05']);
  });

  test.each([
    [{ schedules: ['61 * * * *'] }, '61'],
    [{ schedules: [] }, 'at least one schedule'],
    [{ schedules: 7 }, 'must be a list'],
    [{ schedules: ['@every 9999999999h'] }, 'duration'],
    [{ schedules: Array(501).fill('@daily') }, 'at most 500'],
    [{ timezone: 'Mars/Olympus' }, 'invalid timezone'],
    [{ workflowSpec: { entrypoint: 'absent' } }, 'cannot validate Workflow'],
    [{ stopStrategy: { expression: 'now()' } }, 'stopping condition'],
  ])('reports an invalid spec as a condition until it is fixed: %#', async (spec, message) => {
    await createCron(spec);
    const { metadata, status } = await getCron();
    expect(status.conditions).toEqual([
      { type: 'SpecError', status: 'True', message: expect.stringContaining(message) },
    ]);
    await advanceSeconds(600);
    expect((await getCron()).metadata.resourceVersion).toBe(metadata.resourceVersion);
    await patchCronSpec({ schedules: ['11 * * * *'], timezone: null, stopStrategy: null, workflowSpec });
    await advanceSeconds(60);
    expect(createdTimes).toEqual(['12:11']);
    expect((await getCron()).status.conditions).toEqual([]);
  });

  test('accepts a template that is created after the CronWorkflow', async () => {
    await createCron({ workflowSpec: { workflowTemplateRef: { name: 'late' } } });
    await cluster.create(WORKFLOW_TEMPLATES, { metadata: { namespace, name: 'late' }, spec: workflowSpec });
    await advanceSeconds(30);
    expect(createdTimes).toEqual(['12:01']);
  });

  const quotaError = new ClusterError(403, 'Forbidden', 'exceeded quota: objects, requested: count/workflows=1');

  test.each([
    new ClusterError(408, 'Timeout', 'request timed out'),
    new ClusterError(409, 'Conflict', 'Operation cannot be fulfilled on resourcequotas "objects"'),
    quotaError,
  ])('retries a submission while the API server responds with $code', async (error) => {
    await createCron({ schedules: ['1 * * * *'] });
    const createSpy = vi.spyOn(cluster, 'create').mockRejectedValue(error);
    await advanceSeconds(1800);
    const message = `Failed to submit Workflow: ${error.message}`;
    expect((await getCron()).status).toMatchObject({ failed: 0, conditions: [{ type: 'SubmissionError', message }] });
    createSpy.mockRestore();
    await advanceSeconds(15);
    expect(createdTimes).toEqual(['12:01']);
    expect((await getCron()).status).toMatchObject({ failed: 0, conditions: [] });
  });

  test.each([
    ['the next scheduled time', {}, 3700, ['13:01']],
    ['startingDeadlineSeconds', { startingDeadlineSeconds: 300 }, 400, []],
  ])('counts a pending submission as failed once %s has passed', async (_, spec, seconds, expectedTimes) => {
    await createCron({ schedules: ['1 * * * *'], ...spec });
    const createSpy = vi.spyOn(cluster, 'create').mockRejectedValue(quotaError);
    await advanceSeconds(seconds);
    createSpy.mockRestore();
    await advanceSeconds(60);
    expect([createdTimes, (await getCron()).status.failed]).toEqual([expectedTimes, 1]);
  });

  test('counts a rejected workflow as failed, and retries a submission after an outage', async () => {
    await createCron();
    const createSpy = vi.spyOn(cluster, 'create').mockRejectedValue(new ClusterError(403, 'Forbidden', 'over quota'));
    await advanceSeconds(60);
    expect((await getCron()).status).toMatchObject({
      failed: 1,
      conditions: [{ type: 'SubmissionError', message: 'Failed to submit Workflow: over quota' }],
    });
    createSpy.mockRejectedValue(new ClusterError(0, 'Unreachable', 'down'));
    await advanceSeconds(50);
    createSpy.mockRestore();
    await advanceSeconds(30);
    expect(createdTimes).toEqual(['12:02']);
    expect((await getCron()).status).toMatchObject({ failed: 1, conditions: [] });
  });
});

test.each([
  ['* * * * *', undefined, 120, ['12:02', '12:03']],
  ['1,5 * * * *', undefined, 600, []],
  ['* * * * *', 45, 600, ['12:11']],
  ['1-5 * * * *', 3600, 600, ['12:05']],
  ['* * * * *', 10, 60, []],
])(
  '"%s" with deadline %s, after %d s with no controller, runs %j',
  async (schedule, deadline, downtimeSeconds, expectedTimes) => {
    const firstReplica = startReplica();
    await createCron({ schedules: [schedule], startingDeadlineSeconds: deadline });
    await advanceSeconds(59);
    await firstReplica.stop();
    await advanceSeconds(downtimeSeconds);
    startReplica();
    await advanceSeconds(0);
    expect(createdTimes).toEqual(['12:01', ...expectedTimes]);
  },
);

/** Delays responses and watch events, and loses 10% of the responses after applying the request. */
function createUnreliableCluster(nextRandom: () => number): Cluster {
  const sleepRandomly = () => new Promise((resolve) => setTimeout(resolve, nextRandom() * 20));
  const wrapMethod =
    (method: 'get' | 'list' | 'create' | 'patch' | 'delete') =>
    async (...args: unknown[]) => {
      await sleepRandomly();
      const result = await Reflect.apply(cluster[method], cluster, args);
      await sleepRandomly();
      if (nextRandom() < 10) throw new ClusterError(0, 'Unreachable', 'the connection was reset');
      return result;
    };
  return {
    ...Object.fromEntries(
      (['get', 'list', 'create', 'patch', 'delete'] as const).map((name) => [name, wrapMethod(name)]),
    ),
    watch(type, query, watcher) {
      let lastDelivery = Promise.resolve();
      const scheduleDelivery = (deliverEvent: () => void) => {
        lastDelivery = lastDelivery.then(sleepRandomly).then(deliverEvent);
      };
      return cluster.watch(type, query, {
        onChange: (object) => scheduleDelivery(() => watcher.onChange(object)),
        onRemove: (identity) => scheduleDelivery(() => watcher.onRemove(identity)),
      });
    },
  } as Cluster;
}

test('submits and counts each scheduled time once under lag, lost responses and restarts', async () => {
  const policies = fc.constantFrom('Allow', 'Forbid', 'Replace');
  await fc.assert(
    fc.property(
      policies,
      fc.iterator(fc.noBias(fc.nat(99)), { minLength: Infinity }),
      async (concurrencyPolicy, randomValues) => {
        resetCluster();
        const nextRandom = () => randomValues.next().value;
        await createCron({ concurrencyPolicy, successfulJobsHistoryLimit: 0 });
        const replicas = [
          startReplica(createUnreliableCluster(nextRandom)),
          startReplica(createUnreliableCluster(nextRandom)),
        ];
        const times = ['12:01', '12:02', '12:03', '12:04', '12:05'];
        for (const time of times) {
          const offsetSeconds = nextRandom() / 20;
          await advanceSeconds(30 + offsetSeconds);
          void replicas.shift()?.stop();
          replicas.push(startReplica(createUnreliableCluster(nextRandom)));
          await advanceSeconds(30 - offsetSeconds);
          expect((await getWorkflow(time))?.spec).toEqual(workflowSpec);
          await completeScheduledWorkflow(time, 'Succeeded');
        }
        await advanceSeconds(25);
        expect(createdTimes).toEqual(times);
        expect((await getCron()).status).toMatchObject({ active: [], succeeded: 5, failed: 0 });
        for (const replica of replicas) void replica.stop();
        await advanceSeconds(30);
      },
    ),
    { seed: 1, numRuns: 30, endOnFailure: true },
  );
});

test('sends no requests between the scheduled times of 1,000 CronWorkflows', async () => {
  for (let index = 0; index < 1000; index++) {
    const spec = { schedules: [`${index % 60} 3 * * *`], timezone: 'Europe/Paris', workflowSpec };
    await cluster.create(CRON_WORKFLOWS, { metadata: { namespace, name: `cron-${index}` }, spec });
  }
  startReplica();
  await advanceSeconds(1);
  const spies = (['get', 'list', 'create', 'patch'] as const).map((method) => vi.spyOn(cluster, method));
  await advanceSeconds(61);
  for (const spy of spies) expect(spy).not.toHaveBeenCalled();
});
