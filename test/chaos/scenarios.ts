// Workflows that exercise the controller's limits and locks under faults, each with a check of its result.
import { createHash } from 'node:crypto';
import { interpretPodArgs } from '../engine/support/simulator.ts';
import { buildLockSynchronization, buildWorkflow } from './workload.ts';
import type { WorkloadTracker } from './workload-tracker.ts';

/** Resolves once the workflows are submitted. The check is called after they have completed. */
export type Scenario = (tracker: WorkloadTracker, name: string) => Promise<() => string[]>;

const GLOBAL_VALUE_COUNT = 8;
const GLOBAL_VALUE_LENGTH = 200_000;
const LARGEST_VALUE_LENGTH = 1_400_000;

/** Adds the argument `random LENGTH`, which outputs that many incompressible characters. */
function interpretRandomOutput(request) {
  const script = interpretPodArgs(request);
  const length = Number(request.template.container.args[0]?.match(/^random (\d+)$/)?.[1]);
  if (!length) return script;
  const value = createHash('shake256', { outputLength: length * 0.75 })
    .update(request.podName)
    .digest('base64');
  const { valueFrom: _, ...parameter } = request.template.outputs.parameters[0];
  return { ...script, outputs: { ...script.outputs, parameters: [{ ...parameter, value }] } };
}

/** The status exceeds the object size limit. The last step's input is a digest of each value in the engine's state. */
export const submitLargeValues: Scenario = async (tracker, name) => {
  const lengths = [...Array(GLOBAL_VALUE_COUNT).fill(GLOBAL_VALUE_LENGTH), LARGEST_VALUE_LENGTH];
  const producers = lengths.map((length, index) => ({
    name: `value${index}`,
    container: { image: 'i', command: ['c'], args: [`random ${length}`] },
    outputs: { parameters: [{ name: 'out', globalName: `value${index}`, valueFrom: { path: '/out' } }] },
  }));
  const digests = producers.map((producer) => `{{=sprig.sha256sum(workflow.outputs.parameters.${producer.name})}}`);
  const steps = [
    producers.map((producer) => ({ name: producer.name, template: producer.name })),
    [{ name: 'wait', template: 'slow' }],
    [{ name: 'digest', template: 'pass', arguments: { parameters: [{ name: 'x', value: digests.join(' ') }] } }],
  ];
  const workflow = buildWorkflow(name, { entrypoint: 'main' }, [...producers, { name: 'main', steps }]);
  await tracker.submitSimulated(workflow, interpretRandomOutput);
  return () => tracker.checkOutcome(name, /^Succeeded$/, producers.length + 2);
};

/** A recursive template doubles its parameter until it exceeds the budget. The only pod is the exit handler's. */
export const submitOversizedWorkflow: Scenario = async (tracker, name) => {
  const doubledArguments = {
    parameters: [{ name: 'text', value: '{{inputs.parameters.text}}{{inputs.parameters.text}}' }],
  };
  const template = {
    name: 'grow',
    inputs: { parameters: [{ name: 'text', default: 'ab' }] },
    steps: [[{ name: 'again', template: 'grow', arguments: doubledArguments }]],
  };
  await tracker.submit(buildWorkflow(name, { entrypoint: 'grow', onExit: 'pass' }, [template]));
  return () => tracker.checkOutcome(name, /^Error: .*limit.*grow/, 1);
};

/** Two workflows each hold one mutex and then request the other's. Exactly one request must fail. */
export const submitLockCycle: Scenario = async (tracker, name) => {
  const names = [`${name}-left`, `${name}-right`];
  const locksHeldPromise = Promise.all(names.map((workflowName) => tracker.pods.waitForFirstPod(workflowName)));
  for (const [index, workflowName] of names.entries()) {
    const container = { image: 'i', command: ['c'] };
    const templates = [
      { name: 'request', container, synchronization: buildLockSynchronization(names[1 - index]) },
      { name: 'main', steps: [[{ name: 'hold', template: 'pass' }], [{ name: 'request', template: 'request' }]] },
    ];
    tracker.pods.barriers.set(workflowName, locksHeldPromise);
    await tracker.submit(
      buildWorkflow(
        workflowName,
        { entrypoint: 'main', synchronization: buildLockSynchronization(workflowName) },
        templates,
      ),
    );
  }
  return () => {
    const [grantedName, victimName] = tracker.getStatus(names[0]).phase === 'Succeeded' ? names : names.toReversed();
    const message = Object.values(tracker.getStatus(victimName).nodes).find(
      (node) => node.displayName === 'request',
    )?.message;
    const hasBothLockNames = names.every((workflowName) => message?.includes(`Mutex/${workflowName}`));
    return [
      ...tracker.checkOutcome(grantedName, /^Succeeded$/, 2),
      ...tracker.checkOutcome(victimName, /^(Failed|Error)/, 1),
      ...(hasBothLockNames ? [] : [`${victimName}: the request's message does not name both mutexes: ${message}`]),
    ];
  };
};
