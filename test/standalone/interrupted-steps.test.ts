import { expect, it } from 'vitest';
import { WORKFLOWS } from '../../src/api/resources.ts';
import { parseYaml } from '../../src/api/yaml/parse.ts';
import { ClusterWorkflowHandle } from '../../src/client/cluster/handle.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import { retryIfOnlyInterrupted } from '../../src/standalone/interrupted-steps.ts';
import { interpretPodArgs, simulateWorkflow } from '../engine/support/simulator.ts';

/** The daemon is lost during the step `middle`, which runs `middleCommand`. */
async function retryAfterLostDaemon(middleCommand: string) {
  const specText = `
    entrypoint: main
    templates:
    - {name: main, steps: [[{name: server, template: server}], [{name: middle, template: middle}], [{name: last, template: last}]]}
    - {name: server, daemon: true, container: {image: i, command: [c]}}
    - {name: middle, container: {image: i, command: [c], args: [sleep 5, ${middleCommand}]}}
    - {name: last, container: {image: i, command: [c]}}`;
  const getPodResult = (pod) =>
    pod.template.daemon ? { afterMs: 2000, phase: 'Error', lost: true } : interpretPodArgs(pod);
  const { status } = await simulateWorkflow(specText, { getPodResult });
  const cluster = new ObjectStore();
  const key = await cluster.create(WORKFLOWS, { metadata: { name: 'wf' }, spec: parseYaml(specText), status });
  const failedWorkflow = await cluster.get(WORKFLOWS, key);
  const handle = new ClusterWorkflowHandle({ kind: 'cluster', cluster }, failedWorkflow);
  if (!(await retryIfOnlyInterrupted(handle, failedWorkflow, ['wf[0].server']))) return undefined;
  return simulateWorkflow(specText, { previousStatus: { nodes: (await handle.read()).status.nodes } });
}

it('retries a workflow in which only a daemon was interrupted, and reuses the steps that succeeded', async () => {
  const simulation = await retryAfterLostDaemon('exit 0');
  expect(simulation?.status.phase).toBe('Succeeded');
  expect(simulation.launchedPods.map(({ nodeName }) => nodeName)).toEqual(['wf[0].server', 'wf[2].last']);
});

it('does not retry a workflow in which another step failed too', async () => {
  expect(await retryAfterLostDaemon('exit 1')).toBeUndefined();
});
