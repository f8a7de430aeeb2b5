// Temporal's database is replaced by an older copy while the Workflow objects stay current.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { it } from 'vitest';
import { ANNOTATION, LABEL } from '../../../../src/api/labels.ts';
import { PODS } from '../../../../src/api/resources.ts';
import { isTerminalPhase } from '../../../../src/api/status/node-phase.ts';
import { formatWorkflowId } from '../../../../src/api/workflow.ts';
import { findFreePort, TemporalDaemon } from '../../../chaos/temporal-daemon.ts';
import { connectClient } from '../../../support/temporal.ts';
import { ensureCondaTool } from '../../../support/tools.ts';
import { createEnvironment, NAMESPACE, waitUntil } from '../../test-environment.ts';

const TEMPLATES = {
  retried: `dag: {failFast: false, tasks: [{name: a, template: work}, {name: b, template: work},
    {name: c, template: work, depends: b}]}`,
  resumed: `dag: {tasks: [{name: a, template: work}, {name: gate, template: gate, depends: a},
    {name: b, template: work, depends: gate}, {name: c, template: work, depends: b}]}`,
  timed: 'dag: {tasks: [{name: a, template: work}, {name: pause, inline: {suspend: {duration: "8"}}, depends: a}]}',
  completed: 'dag: {tasks: [{name: a, template: work}]}',
  recent: 'dag: {tasks: [{name: a, template: work}]}',
};

it.concurrent.for(['keeps running', 'restarts'])(
  'recovers every workflow from its object after a database restore, when the controller %s',
  { timeout: 180_000 },
  async (mode, { expect, onTestFinished }) => {
    const directory = await mkdtemp(path.join(tmpdir(), 'tiphys-restore-'));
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
    environment.shouldCompletePods = false;

    const getNodes = async (name: string) => Object.values((await environment.getWorkflow(name)).status?.nodes ?? {});
    const describeRun = async (name: string) =>
      client.workflow.getHandle(formatWorkflowId((await environment.getWorkflow(name)).metadata)).describe();
    const waitForNode = (nodeName: string, phase: string) =>
      waitUntil(async () => {
        const node = (await getNodes(nodeName.split('.')[0])).find(({ name }) => name === nodeName);
        expect(node?.phase, nodeName).toBe(phase);
        return node;
      });
    const waitForPod = (nodeName: string) =>
      waitUntil(async () => {
        const pods = await environment.cluster.list(PODS, {});
        return pods.find(({ metadata }) => metadata.annotations[ANNOTATION.nodeName] === nodeName).metadata.name;
      });
    async function completeStep(nodeName: string, exitCode: number = 0) {
      await environment.completePod(await waitForPod(nodeName), exitCode);
      return waitForNode(nodeName, exitCode ? 'Failed' : 'Succeeded');
    }
    const waitUntilIdle = (names: string[]) =>
      waitUntil(async () => {
        for (const name of names) expect((await describeRun(name)).raw.pendingWorkflowTask).toBeFalsy();
      });

    const controller = await environment.startController();
    const backedUpNames = ['retried', 'resumed', 'timed', 'completed'];
    for (const name of backedUpNames) await environment.submitWorkflow(TEMPLATES[name], {}, name);
    const failedNode = await completeStep('retried.b', 1);
    await waitUntilIdle(backedUpNames);
    await temporal.backUpDatabase();

    await environment.submitWorkflow(TEMPLATES.recent, {}, 'recent');
    await Promise.all(['retried.a', 'resumed.a', 'completed.a'].map((nodeName) => completeStep(nodeName)));
    const gate = await waitForNode('resumed.gate', 'Running');
    await environment.patchWorkflow({ status: { nodes: { [gate.id]: { phase: 'Succeeded' } } } }, 'resumed');
    await completeStep('resumed.b');

    // Simulates `argo retry`.
    expect((await environment.waitForCompletion('retried')).status.phase).toBe('Failed');
    const [omittedNode, failedPod] = [await waitForNode('retried.c', 'Omitted'), await waitForPod('retried.b')];
    await environment.cluster.delete(PODS, { namespace: NAMESPACE, name: failedPod });
    const resetFields = { phase: 'Running', message: null, finishedAt: null };
    const nodes = { retried: { ...resetFields, children: null }, [failedNode.id]: null, [omittedNode.id]: null };
    await environment.patchWorkflow(
      { metadata: { labels: { [LABEL.completed]: null } }, status: { ...resetFields, nodes } },
      'retried',
    );
    await waitForNode('retried.b', 'Pending');
    const completedWorkflow = await environment.waitForCompletion('completed');
    await waitUntilIdle(['retried', 'resumed', 'recent']);
    await completeStep('timed.a');
    await waitUntilIdle(['timed']);
    const allNames = Object.keys(TEMPLATES);
    const getAllNodes = async () => (await Promise.all(allNames.map(getNodes))).flat();
    const completedNodes = (await getAllNodes()).filter(({ phase }) => isTerminalPhase(phase));

    if (mode === 'restarts') await controller.stop();
    await temporal.stop();
    await temporal.restoreDatabase();
    await temporal.start();
    if (mode === 'restarts') await environment.startController();

    await Promise.all(['retried.b', 'retried.c', 'resumed.c', 'recent.a'].map((nodeName) => completeStep(nodeName)));
    for (const name of allNames) {
      expect((await environment.waitForCompletion(name)).status.phase, name).toBe('Succeeded');
      await waitUntil(async () => expect((await describeRun(name)).status.name, name).toBe('COMPLETED'));
    }
    const nodesById = new Map((await getAllNodes()).map((node) => [node.id, node]));
    for (const node of completedNodes) expect(nodesById.get(node.id)).toMatchObject(node);
    expect(await environment.getWorkflow('completed')).toEqual(completedWorkflow);
    expect(
      environment.createdPodNames.filter((name, index) => environment.createdPodNames.indexOf(name) !== index),
    ).toEqual([failedPod]);
  },
);
