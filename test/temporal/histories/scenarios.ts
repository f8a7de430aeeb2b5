// Workflows that pause at an intermediate state and are then completed, for recorded histories and upgrade tests.
import { expect } from 'vitest';
import { readNodes } from '../../../src/storage/nodes/node-storage.ts';
import { parseYaml } from '../../../src/api/yaml/parse.ts';
import { waitUntil } from '../../controller/test-environment.ts';

const RETRY_TEMPLATE = `
retryStrategy: {limit: 1, backoff: {duration: 6s}}
container: {image: i, command: [c]}`;

async function waitForNode(environment, workflowName: string, displayName: string, phase: string) {
  return waitUntil(async () => {
    const nodes = Object.values(await readNodes(await environment.getWorkflow(workflowName)));
    const node = nodes.find((candidate) => candidate.displayName === displayName);
    if (node?.phase !== phase) throw new Error(`${displayName} of ${workflowName} is ${node?.phase}, expected ${phase}`);
    return node;
  });
}

export const getCreatedPods = (environment, workflowName: string): string[] =>
  environment.createdPodNames.filter((name) => name.startsWith(`${workflowName}-`));

async function waitForPod(environment, workflowName: string, index: number): Promise<string> {
  await waitUntil(() => expect(getCreatedPods(environment, workflowName).length).toBeGreaterThan(index));
  return getCreatedPods(environment, workflowName)[index];
}

async function completePods(environment, workflowName: string, startIndex: number, endIndex: number): Promise<void> {
  for (let index = startIndex; index < endIndex; index++)
    await environment.completePod(await waitForPod(environment, workflowName, index));
}

/** Each needs an environment whose pods do not complete automatically. `podCount` is the expected total. */
export const UPGRADE_SCENARIOS = [
  {
    name: 'fan-out',
    main: 'parallelism: 3\nsteps: [[{name: a, template: work, withItems: [1, 2, 3, 4, 5, 6]}]]',
    podCount: 6,
    async start(environment) {
      await completePods(environment, this.name, 0, 2);
      await environment.runPod(await waitForPod(environment, this.name, 2));
      await waitForPod(environment, this.name, 4);
    },
    finish(environment) {
      return completePods(environment, this.name, 2, 6);
    },
  },
  {
    name: 'back-off',
    main: RETRY_TEMPLATE,
    podCount: 2,
    async start(environment) {
      await environment.completePod(await waitForPod(environment, this.name, 0), 1);
      await waitForNode(environment, this.name, 'back-off(0)', 'Failed');
    },
    finish(environment) {
      return completePods(environment, this.name, 1, 2);
    },
  },
  {
    name: 'suspend',
    main: 'dag: {tasks: [{name: a, template: work}, {name: hold, template: gate, depends: a}, {name: b, template: work, depends: hold}]}',
    podCount: 2,
    async start(environment) {
      await completePods(environment, this.name, 0, 1);
      await waitForNode(environment, this.name, 'hold', 'Running');
    },
    async finish(environment) {
      const { id } = await waitForNode(environment, this.name, 'hold', 'Running');
      await environment.patchWorkflow({ status: { nodes: { [id]: { phase: 'Succeeded' } } } }, this.name);
      await completePods(environment, this.name, 1, 2);
    },
  },
  {
    name: 'exit-handler',
    main: 'steps: [[{name: a, template: work}]]',
    spec: parseYaml('{onExit: work, synchronization: {mutexes: [{name: deploy}]}}'),
    podCount: 2,
    async start(environment) {
      await completePods(environment, this.name, 0, 1);
      await environment.runPod(await waitForPod(environment, this.name, 1));
      await waitForNode(environment, this.name, 'exit-handler.onExit', 'Running');
    },
    finish(environment) {
      return completePods(environment, this.name, 1, 2);
    },
  },
];

/** Submits every scenario, and resolves with the Workflows' metadata once each has reached its intermediate state. */
export function startScenarios(environment) {
  environment.shouldCompletePods = false;
  return Promise.all(
    UPGRADE_SCENARIOS.map(async (scenario) => {
      const metadata = await environment.submitWorkflow(scenario.main, scenario.spec, scenario.name);
      await scenario.start(environment);
      return metadata;
    }),
  );
}

/** Resolves with the completed Workflows. */
export function finishScenarios(environment) {
  return Promise.all(
    UPGRADE_SCENARIOS.map(async (scenario) => {
      await scenario.finish(environment);
      return environment.waitForCompletion(scenario.name);
    }),
  );
}
