// Workflow specs for every shape that can grow, each with about `podCount` pods.
import type { DAGTask, Template, WorkflowSpec } from '../../src/api/index.ts';
import { buildArray } from '../support/numbers.ts';

const LAYER_WIDTH = 10;
const BRANCH_COUNT = 10;

const LEAF_TEMPLATE: Template = {
  name: 'work',
  inputs: { parameters: [{ name: 'x', default: '' }] },
  outputs: { parameters: [{ name: 'out', valueFrom: { path: '/out' } }] },
  container: { image: 'busybox', command: ['echo', '{{inputs.parameters.x}}', '{{workflow.name}}'] },
};

function buildArguments(value: string): Pick<DAGTask, 'arguments'> {
  return { arguments: { parameters: [{ name: 'x', value }] } };
}

function buildLoopTask(count: number): DAGTask {
  return { name: 'each', template: 'work', withSequence: { count: String(count) }, ...buildArguments('{{item}}') };
}

function buildSpec(mainTemplate: Template, leafFields: Template = {}, specFields: WorkflowSpec = {}): WorkflowSpec {
  return {
    entrypoint: 'main',
    ...specFields,
    templates: [
      { name: 'main', ...mainTemplate },
      { ...LEAF_TEMPLATE, ...leafFields },
    ],
  };
}

function buildChainTask(prefix: string, index: number): DAGTask {
  const value = index === 0 ? 'first' : `{{${prefix}.t${index - 1}.outputs.parameters.out}}`;
  return { name: `t${index}`, template: 'work', ...buildArguments(value) };
}

/** Each task depends on every task of the previous layer. */
function buildLayerTask(index: number): DAGTask {
  const firstDependency = index - (index % LAYER_WIDTH) - LAYER_WIDTH;
  const dependencies = firstDependency < 0 ? [] : buildArray(LAYER_WIDTH, (offset) => `t${firstDependency + offset}`);
  return { name: `t${index}`, template: 'work', dependencies };
}

/** Builds a tree, since templates may nest only 100 deep. */
function buildRecursiveSpec(podCount: number): WorkflowSpec {
  const levels = String(Math.round(Math.log(podCount) / Math.log(BRANCH_COUNT)));
  const recursiveStep = {
    ...buildLoopTask(BRANCH_COUNT),
    name: 'deeper',
    template: 'main',
    when: '{{inputs.parameters.x}} > 1',
  };
  return buildSpec({
    inputs: { parameters: [{ name: 'x', default: levels }] },
    steps: [
      [
        { ...recursiveStep, ...buildArguments('{{= asInt(inputs.parameters.x) - 1 }}') },
        { ...buildLoopTask(BRANCH_COUNT), when: '{{inputs.parameters.x}} == 1' },
      ],
    ],
  });
}

const AGGREGATE_TASK = { name: 'gather', template: 'work', ...buildArguments('{{tasks.each.outputs.parameters.out}}') };

export const SHAPES: Record<string, (podCount: number) => WorkflowSpec> = {
  loop: (podCount) => buildSpec({ steps: [[buildLoopTask(podCount)]] }),
  'loop-limited': (podCount) => buildSpec({ steps: [[buildLoopTask(podCount)]] }, {}, { parallelism: 1000 }),
  'loop-locked': (podCount) =>
    buildSpec(
      { steps: [[buildLoopTask(podCount)]] },
      { synchronization: { semaphores: [{ configMapKeyRef: { name: 'a', key: 'b' } }] } },
    ),
  'loop-timed': (podCount) =>
    buildSpec({ steps: [[buildLoopTask(podCount)]] }, { timeout: '{{= 100000 - asInt(inputs.parameters.x) }}h' }),
  'loop-gathered': (podCount) =>
    buildSpec({ dag: { tasks: [buildLoopTask(podCount), { ...AGGREGATE_TASK, depends: 'each.AnySucceeded' }] } }),
  'steps-chain': (podCount) => buildSpec({ steps: buildArray(podCount, (index) => [buildChainTask('steps', index)]) }),
  'dag-chain': (podCount) =>
    buildSpec({
      dag: {
        tasks: buildArray(podCount, (index) => ({
          ...buildChainTask('tasks', index),
          depends: index ? `t${index - 1}` : '',
        })),
      },
    }),
  'dag-wide': (podCount) =>
    buildSpec({
      parallelism: 100,
      dag: { tasks: buildArray(podCount, (index) => ({ name: `t${index}`, template: 'work' })) },
    }),
  'dag-dense': (podCount) => buildSpec({ dag: { tasks: buildArray(podCount, buildLayerTask) } }),
  recursion: buildRecursiveSpec,
};
