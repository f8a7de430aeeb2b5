// Random workflows whose results do not depend on timing, so that the engine's simulator can compute them in advance.
import { hash } from 'node:crypto';
import { createRandom } from '../engine/support/generate.ts';
import { interpretPodArgs, simulateWorkflow } from '../engine/support/simulator.ts';

export const NAMESPACE = 'chaos';
export const LIMITS_CONFIG_MAP = { namespace: NAMESPACE, name: 'limits' };
export const LOCK_LIMITS = { 'mutex-0': 1, 'mutex-1': 1, 'mutex-2': 1, pool: 3 };
/** A pod label: the lock that the pod holds. */
export const LOCK_LABEL = 'chaos/lock';
/** A pod label: simulates Kubernetes' pod garbage collector by deleting the pod as soon as it completes. */
export const COLLECTED_LABEL = 'chaos/collected';

/** A longer value is compared, and reported, by its digest. */
const MAX_COMPARED_LENGTH = 1000;

const inputs = { parameters: [{ name: 'x', default: 'none' }] };
const buildPodTemplate = (name, args, extraFields = {}) => ({
  name,
  inputs,
  container: { image: 'i', command: ['c'], args },
  ...extraFields,
});
export const buildLockSynchronization = (...locks) => ({
  mutexes: locks.filter((lock) => lock !== 'pool').map((name) => ({ name })),
  semaphores: locks
    .filter((lock) => lock === 'pool')
    .map((key) => ({ configMapKeyRef: { name: LIMITS_CONFIG_MAP.name, key } })),
});
const buildLockedTemplate = (lock) =>
  buildPodTemplate(lock, [], {
    synchronization: buildLockSynchronization(lock),
    metadata: { labels: { [LOCK_LABEL]: lock } },
  });

const LEAF_TEMPLATES = [
  buildPodTemplate('pass', []),
  buildPodTemplate('slow', ['sleep 8']),
  buildPodTemplate('fail', ['exit 3']),
  buildPodTemplate('append', ['out out={{inputs.parameters.x}}+{{pod.name}}'], {
    outputs: { parameters: [{ name: 'out', valueFrom: { path: '/out' } }] },
  }),
  buildPodTemplate('flaky', ['exit {{= asInt(retries) < 2 ? 1 : 0 }}'], {
    retryStrategy: { limit: 2, backoff: { duration: '2s' } },
  }),
  buildPodTemplate('always-fail', ['exit 1'], { retryStrategy: { limit: 1 } }),
  { name: 'pause', inputs, suspend: { duration: '3' } },
  ...Object.keys(LOCK_LIMITS).map(buildLockedTemplate),
];

export function buildWorkflow(name, spec, templates = []) {
  return {
    metadata: { namespace: NAMESPACE, name },
    // There is no scheduler.
    spec: { ...spec, podSpecPatch: '{"nodeName":"simulated"}', templates: [...LEAF_TEMPLATES, ...templates] },
  };
}

export function generateMixedWorkflow(seed, index) {
  const { nextInt, nextBoolean, pickOne, sampleFields } = createRandom(seed * 100_003 + index);
  const templates = [];
  const pickLeaf = () =>
    pickOne(
      'pass',
      'pass',
      'append',
      'append',
      pickOne('slow', 'pause', 'flaky'),
      pickOne('fail', 'always-fail', 'pool', pickMutex()),
    );
  const pickMutex = () => `mutex-${nextInt(3)}`;
  const buildReferenceTag = (prefix, { name, template, withItems, when }) =>
    `{{${prefix}.${name}.${template === 'append' && !withItems && !when ? 'outputs.parameters.out' : 'status'}}}`;

  function generateTask(name, depth, prefix, predecessors) {
    const loop = sampleFields(0.15, () => ({ withItems: ['a', 'b', 'c'] }));
    const tags = predecessors.map((predecessor) => buildReferenceTag(prefix, predecessor));
    return {
      name,
      template: depth > 0 && nextBoolean(0.1) ? generateGroup(depth - 1) : pickLeaf(),
      arguments: { parameters: [{ name: 'x', value: loop.withItems ? '{{item}}' : pickOne(name, ...tags) }] },
      ...loop,
      ...sampleFields(0.05, () => ({ when: '1 == 2' })),
      ...sampleFields(0.1, () => ({ hooks: { exit: { template: 'pass' } } })),
      ...sampleFields(0.5, () => ({ continueOn: { failed: true } })),
    };
  }

  function generateSteps(depth) {
    const rows = [];
    for (let rowIndex = 0, rowCount = 2 + nextInt(2); rowIndex < rowCount; rowIndex++) {
      const predecessors = rows.flat();
      rows.push(
        Array.from({ length: pickOne(1, 1, 2) }, (_, columnIndex) =>
          generateTask(`s${rowIndex}${columnIndex}`, depth, 'steps', predecessors),
        ),
      );
    }
    return rows;
  }

  function generateDag(depth) {
    const tasks = [];
    for (let taskIndex = 0, taskCount = 2 + nextInt(3); taskIndex < taskCount; taskIndex++) {
      const dependencies = tasks.filter(() => nextBoolean(0.5));
      tasks.push({
        ...generateTask(`t${taskIndex}`, depth, 'tasks', dependencies),
        dependencies: dependencies.map(({ name }) => name),
      });
    }
    return { tasks, failFast: false };
  }

  function generateGroup(depth) {
    const template = { name: `group${templates.length}`, inputs };
    templates.push(template);
    return Object.assign(template, nextBoolean(0.5) ? { steps: generateSteps(depth) } : { dag: generateDag(depth) })
      .name;
  }

  const strategy = pickOne('OnPodCompletion', 'OnWorkflowCompletion');
  const spec = {
    entrypoint: generateGroup(1),
    ...sampleFields(0.2, () => ({ parallelism: 2 })),
    ...sampleFields(0.25, () => ({ onExit: pickLeaf() })),
    ...sampleFields(0.4, () => ({ podGC: { strategy, deleteDelayDuration: '0s' } })),
    ...sampleFields(0.4, () => ({ podMetadata: { labels: { [COLLECTED_LABEL]: 'true' } } })),
  };
  return buildWorkflow(`mixed-${index}`, spec, templates);
}

/** One step. Every tenth takes a mutex, so that a restarted controller needs the lock workflow at once. */
export function buildBurstWorkflow(index) {
  return buildWorkflow(`burst-${index}`, { entrypoint: index % 10 === 0 ? `mutex-${index % 3}` : 'pass' });
}

/** Runs pods sequentially for longer than the test lasts. */
export function buildHeartbeatWorkflow(index) {
  const steps = [[{ name: 'beat', template: 'pass', withSequence: { count: '5000' } }]];
  return buildWorkflow(`heartbeat-${index}`, { entrypoint: 'main' }, [{ name: 'main', parallelism: 1, steps }]);
}

/** It can run only if no lock is held, provided that the semaphore's limit is 1. */
export function buildLockProbeWorkflow() {
  return buildWorkflow('probe', {
    entrypoint: 'pass',
    synchronization: buildLockSynchronization(...Object.keys(LOCK_LIMITS)),
  });
}

/** Returns what faults must not affect: each node's phase, inputs and outputs, and the workflow's phase. */
export function summarizeResult({ phase, nodes = {} }): Map<string, string> {
  const formatValues = (parameters) =>
    parameters?.map(({ value }) => (value?.length > MAX_COMPARED_LENGTH ? hash('sha256', value) : value)) ?? [];
  const lines = Object.values(nodes).map(({ name, phase, inputs, outputs }) => [
    name,
    `${phase} in=${formatValues(inputs?.parameters)} out=${formatValues(outputs?.parameters)} exit=${outputs?.exitCode ?? ''}`,
  ]);
  return new Map([['the workflow', phase], ...lines]);
}

/** Returns the expected result, and each pod's script by pod name. */
export async function computeExpectedResult(workflow, interpretPod = interpretPodArgs) {
  const { status, launchedPods } = await simulateWorkflow(structuredClone(workflow), { getPodResult: interpretPod });
  return {
    result: summarizeResult(status),
    pods: new Map(launchedPods.map((request) => [request.podName, interpretPod(request)])),
  };
}
