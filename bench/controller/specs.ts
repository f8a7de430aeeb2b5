// The workflow specs of the controller benchmark.
import type { Template, WorkflowSpec } from '../../src/api/index.ts';
import { buildArray } from '../support/numbers.ts';

function buildShellTemplate(name: string, script: string, extraFields: Template = {}): Template {
  return { name, container: { image: 'busybox', command: ['sh', '-c', script] }, ...extraFields };
}

const NOOP_TEMPLATE = buildShellTemplate('work', 'true');

function buildSpec(mainTemplate: Template, ...otherTemplates: Template[]): WorkflowSpec {
  return { entrypoint: 'main', templates: [{ ...mainTemplate, name: 'main' }, ...otherTemplates] };
}

export const ONE_STEP_SPEC = buildSpec(NOOP_TEMPLATE);
export const SUSPEND_SPEC = buildSpec({ suspend: {} });

export function buildChainWorkflow(length: number): WorkflowSpec {
  return buildSpec({ steps: buildArray(length, (index) => [{ name: `s${index}`, template: 'work' }]) }, NOOP_TEMPLATE);
}

export function buildLoopWorkflow(width: number, itemTemplate: Template = NOOP_TEMPLATE): WorkflowSpec {
  return buildSpec(
    { steps: [[{ name: 'each', template: 'work', withSequence: { count: String(width) } }]] },
    itemTemplate,
  );
}

/** The semaphore's limit is in the ConfigMap `configMapName`, under a key of the same name. */
export function buildSemaphoreLoopWorkflow(width: number, configMapName: string): WorkflowSpec {
  return buildLoopWorkflow(width, {
    ...NOOP_TEMPLATE,
    synchronization: { semaphores: [{ configMapKeyRef: { name: configMapName, key: configMapName } }] },
  });
}

/** Each task depends on two tasks of the previous layer. */
export function buildLayeredWorkflow(depth: number, width: number): WorkflowSpec {
  const getTaskName = (layer: number, column: number): string => `t${layer}-${column % width}`;
  const tasks = buildArray(depth, (layer) =>
    buildArray(width, (column) => ({
      name: getTaskName(layer, column),
      template: 'work',
      dependencies: layer === 0 ? [] : [getTaskName(layer - 1, column), getTaskName(layer - 1, column + 1)],
    })),
  );
  return buildSpec({ dag: { tasks: tasks.flat() } }, NOOP_TEMPLATE);
}

/** Each script increments the previous script's result, and fails if the sum is not the expected one. */
export function buildResultChainWorkflow(length: number): WorkflowSpec {
  const steps = buildArray(length, (index) => {
    const parameters = [
      { name: 'previous', value: index === 0 ? '0' : `{{steps.s${index - 1}.outputs.result}}` },
      { name: 'expected', value: String(index + 1) },
    ];
    return [{ name: `s${index}`, template: 'add', arguments: { parameters } }];
  });
  const source = 'sum=$(({{inputs.parameters.previous}} + 1)); echo $sum; [ $sum = {{inputs.parameters.expected}} ]';
  const inputs = { parameters: [{ name: 'previous' }, { name: 'expected' }] };
  return buildSpec({ steps }, { name: 'add', inputs, script: { image: 'busybox', command: ['sh'], source } });
}

export function buildArtifactWorkflow(sizeMiB: number): WorkflowSpec {
  const artifacts = [{ name: 'data', path: '/tmp/data' }];
  const readHalfCommand = `head -c ${sizeMiB * 512}k`;
  const artifactArguments = { artifacts: [{ name: 'data', from: '{{steps.make.outputs.artifacts.data}}' }] };
  return buildSpec(
    { steps: [[{ name: 'make', template: 'make' }], [{ name: 'use', template: 'use', arguments: artifactArguments }]] },
    buildShellTemplate(
      'make',
      `mkdir /tmp/data; cd /tmp/data; ${readHalfCommand} /dev/urandom >a; yes row | ${readHalfCommand} >b; md5sum a b >sums`,
      {
        outputs: { artifacts },
      },
    ),
    buildShellTemplate('use', 'cd /tmp/data; md5sum -c sums', { inputs: { artifacts } }),
  );
}
