// What a team reads of a workflow in Temporal: summaries, queries, current details, search attributes and priority.
import { execFile } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, it } from 'vitest';
import { LABEL } from '../../../src/api/labels.ts';
import { WORKFLOW_TEMPLATES, WORKFLOWS } from '../../../src/api/resources.ts';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { checkTemporal } from '../../../src/cli/doctor/temporal.ts';
import { SearchAttributeRegistry } from '../../../src/controller/visibility/attribute-registry.ts';
import { findTemporal } from '../../../src/local/temporal/server.ts';
import { checkServerVersion } from '../../../src/temporal/client/server-features.ts';
import { SEARCH_ATTRIBUTE_NAMES } from '../../../src/temporal/visibility/search-attributes.ts';
import { createEnvironment, NAMESPACE, waitUntil } from '../../controller/test-environment.ts';
import { silentLog } from '../../support/log.ts';
import { startTemporal, startTestTemporal } from '../../support/temporal.ts';
import { ensurePythonPackage } from '../../support/tools.ts';
import { getHandle, resumeNode, STEP_THEN_SUSPEND, waitForRunStatus } from './support.ts';

const runProgram = promisify(execFile);
const [python, temporalProgram] = await Promise.all([ensurePythonPackage('temporalio==1.39.0'), findTemporal()]);
const { address, client, stop: stopTemporal } = await startTemporal();
afterAll(stopTemporal);

async function readWithPython(workflowRef) {
  const script = path.join(import.meta.dirname, 'python-client.py');
  return JSON.parse((await runProgram(python, [script, address, formatWorkflowId(workflowRef)])).stdout);
}

async function listSummaries(workflowRef): Promise<string[]> {
  const { events } = await getHandle(client, workflowRef).fetchHistory();
  return events.flatMap(({ userMetadata }) =>
    userMetadata?.summary ? JSON.parse(Buffer.from(userMetadata.summary.data)) : [],
  );
}

describe('a client without the payload keys', () => {
  it('reads the steps in the status, the current details, the summaries and the failure, but no value', async (context) => {
    const environment = createEnvironment({ address }, context);
    environment.shouldCompletePods = false;
    const { temporalClient } = await environment.startController();
    const workflowRef = await environment.submitWorkflow(`
      parallelism: 1
      steps:
      - - {name: build, template: work}
      - - {name: test, template: work, withItems: ["private) [x](y)", private]}`);
    await environment.completePod(await environment.waitForPod(0));
    const podName = await environment.waitForPod(1);
    const runningView = await readWithPython(workflowRef);
    expect(runningView.status).toMatchObject({ phase: 'Running', progress: '1/2' });
    expect(runningView.status.nodes.slice(0, 2)).toEqual([
      { step: 'test(0)', template: 'work', type: 'Pod', phase: 'Pending', awaits: 'pod' },
      { step: 'test(1)', phase: 'Pending', awaits: 'parallelism' },
    ]);
    expect(runningView.details).toContain('| `test(0)` | `work` | Pending | pod |');
    const { nodes } = await getHandle(temporalClient, workflowRef).query('detailedStatus');
    expect(nodes[1].name).toBe('wf[1].test(1:private)');
    await expect(getHandle(client, workflowRef).query('detailedStatus')).rejects.toThrow('binary/tiphys');

    await environment.completePod(podName, 1);
    await environment.completePod(await environment.waitForPod(2));
    await waitForRunStatus(client, workflowRef, 'FAILED');
    const closedView = await readWithPython(workflowRef);
    expect(closedView).toMatchObject({
      status: { phase: 'Failed', nodes: [] },
      failure: { type: 'WorkflowFailed', message: 'Workflow wf completed as Failed at step test(0)' },
    });
    const summaries = await listSummaries(workflowRef);
    expect(summaries).toEqual(
      expect.arrayContaining([
        'Tiphys: Workflow `wf` in the namespace `team`',
        'Tiphys: start `build` (0/1)',
        'Tiphys: start `test(0)`; Succeeded: `build` (1/2)',
      ]),
    );
    expect(JSON.stringify([runningView, closedView, summaries])).not.toContain('private');
  });

  it('gets a bounded status of a wide loop, in which a name cannot inject Markdown', async (context) => {
    const environment = createEnvironment({ address }, context);
    await environment.startController();
    const hooks = { '`[x](y)|\n# z': { template: 'gate', expression: 'true' } };
    const steps = [[{ name: 'hold', template: 'gate', withSequence: { count: '500' } }]];
    const workflowRef = await environment.submitWorkflow(JSON.stringify({ steps }), { hooks });
    await environment.waitForNode('hold(499:499)', 'Running');
    const handle = getHandle(client, workflowRef);
    const { incompleteNodeCount, nodes } = await handle.query('status');
    expect([incompleteNodeCount > 500, nodes.length, nodes[0].awaits]).toEqual([true, 200, 'resume']);
    const { currentDetails } = await handle.query('__temporal_workflow_metadata');
    expect(currentDetails).toContain('| `hooks.?[x](y)????z` | `gate` | Running | resume |');
    expect(currentDetails).toContain(`${incompleteNodeCount - 30} more nodes`);
    expect((await listSummaries(workflowRef)).filter(({ length }) => length > 200)).toEqual([]);
  });

  it('sees spec.priority as the priority key, and the namespace as the fairness key', async (context) => {
    const environment = createEnvironment({ address }, context);
    await environment.startController();
    const priorityKeys = [];
    for (const [index, priority] of [100, 1, undefined, -1, -100].entries()) {
      const workflowRef = await environment.submitWorkflow('suspend: {}', { priority }, `wf-${index}`);
      const { raw } = await waitForRunStatus(client, workflowRef, 'RUNNING');
      expect(raw.workflowExecutionInfo.priority.fairnessKey).toBe(NAMESPACE);
      priorityKeys.push(raw.workflowExecutionInfo.priority.priorityKey);
    }
    expect(priorityKeys).toEqual([1, 2, 0, 4, 5]);
  });

  it("searches by the attributes that doctor's command registers, and runs survive their removal", {
    timeout: 180_000,
  }, async (context) => {
    const server = await startTestTemporal(context);
    const environment = createEnvironment(server, context);
    const registry = new SearchAttributeRegistry(server.client, silentLog, 500);
    context.onTestFinished(() => registry.stop());
    const waitForMatches = (query, expectedRefs) =>
      waitUntil(async () => {
        const runs = await Array.fromAsync(server.client.workflow.list({ query }));
        expect(runs.map(({ workflowId }) => workflowId)).toEqual(expectedRefs.map(formatWorkflowId));
      });
    const firstController = await environment.startController();
    const earlyRef = await environment.submitWorkflow(STEP_THEN_SUSPEND);
    await environment.waitForNode('hold', 'Running');
    await firstController.stop();

    const { advice } = await checkTemporal(server.address, 'default');
    await runProgram(temporalProgram, /temporal (operator .*)/.exec(advice)[1].split(' '));
    await waitUntil(() => expect(registry.names).toEqual(SEARCH_ATTRIBUTE_NAMES));
    expect((await checkTemporal(server.address, 'default')).advice).toBeUndefined();
    const secondController = await environment.startController();
    await waitForMatches(`TiphysNamespace = '${NAMESPACE}' AND TiphysPhase = 'Running'`, [earlyRef]);

    await environment.cluster.create(WORKFLOW_TEMPLATES, {
      metadata: { namespace: NAMESPACE, name: 'report' },
      spec: { entrypoint: 'main', templates: [{ name: 'main', container: { image: 'i', command: ['c'] } }] },
    });
    const cronRef = await environment.cluster.create(WORKFLOWS, {
      metadata: { namespace: NAMESPACE, name: 'nightly-1', labels: { [LABEL.cronWorkflow]: 'nightly' } },
      spec: { workflowTemplateRef: { name: 'report' } },
    });
    const query = "TiphysTemplate = 'report' AND TiphysCronWorkflow = 'nightly' AND TiphysPhase = 'Succeeded'";
    await waitForMatches(query, [cronRef]);

    // This controller has the attributes cached when they are removed, and replays a history that had them.
    await secondController.stop();
    await environment.startController();
    const { runId } = await getHandle(server.client, earlyRef).describe();
    const searchAttributes = [...SEARCH_ATTRIBUTE_NAMES];
    await server.client.connection.operatorService.removeSearchAttributes({ namespace: 'default', searchAttributes });
    await waitUntil(() => expect(registry.names).toBeUndefined());
    const lateRef = await environment.submitWorkflow('container: {image: i, command: [c]}', {}, 'late');
    await resumeNode(environment, 'hold');
    expect((await waitForRunStatus(server.client, earlyRef, 'COMPLETED')).runId).toBe(runId);
    await waitForRunStatus(server.client, lateRef, 'COMPLETED');
    expect(environment.createdPodNames).toHaveLength(3);
  });
});

it.for([
  ['1.27.2', false],
  ['1.28.0', true],
  ['2.0.0', true],
  ['', true],
])('checks the server version "%s"', async ([serverVersion, isSupported]) => {
  const check = checkServerVersion({ getSystemInfo: async () => ({ serverVersion }) });
  if (isSupported) await expect(check).resolves.toBeUndefined();
  else await expect(check).rejects.toThrow('the Temporal server is version 1.27.2; Tiphys needs 1.28 or later');
});
