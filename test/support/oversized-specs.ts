// Short specs that multiply nodes, bytes or evaluation work. The tests and `npm run bench -- oversized` run them.

import type { Arguments, Template, WorkflowSpec, WorkflowStep } from '../../src/api/index.ts';
import type { BudgetLimit } from '../../src/api/limits/budget.ts';

export interface OversizedCase {
  spec: WorkflowSpec;
  /** The limits that it may exceed. It must succeed if there are none. */
  limits: BudgetLimit[];
  /** The template that the error must name. */
  template?: string;
}

const LEAF_TEMPLATE: Template = { name: 'leaf', suspend: { duration: '0' } };
const POD_TEMPLATE: Template = { name: 'pod', container: { image: 'busybox', command: ['true'] } };
const TEXT_INPUT = { inputs: { parameters: [{ name: 'text' }] } };
const TEXT_TAG = '{{inputs.parameters.text}}';
/** About 4,000,000 evaluation steps. */
const EXPENSIVE_CONDITION = 'sum(1..900, {sum(1..900, {#})}) > 0';

function buildArray<Item>(count: number, buildItem: (index: number) => Item): Item[] {
  return Array.from({ length: count }, (_, index) => buildItem(index));
}

function buildTextArguments(value: string): { arguments: Arguments } {
  return { arguments: { parameters: [{ name: 'text', value }] } };
}

function repeatText(length: number): string {
  return `{{=sprig.repeat(${length / 10}, '0123456789')}}`;
}

function buildLoop(name: string, template: string, count: number, fields: Partial<WorkflowStep> = {}): Template {
  return { name, steps: [[{ name: 'each', template, withSequence: { count: String(count) }, ...fields }]] };
}

/** The first template is the entrypoint. The exit handler is the template `cleanup`. */
function buildSpec(...templates: Template[]): WorkflowSpec {
  const cleanup = {
    ...POD_TEMPLATE,
    name: 'cleanup',
    container: { ...POD_TEMPLATE.container, args: ['{{workflow.status}}'] },
  };
  return { entrypoint: templates[0]?.name, onExit: 'cleanup', templates: [...templates, cleanup] };
}

function buildParameterLoop(leaf: Template, itemCount: number, value: string): WorkflowSpec {
  return buildSpec(
    { name: 'main', steps: [[{ name: 'fan', template: 'fan', ...buildTextArguments(repeatText(200_000)) }]] },
    { ...buildLoop('fan', leaf.name ?? '', itemCount, buildTextArguments(value)), ...TEXT_INPUT },
    { ...leaf, ...TEXT_INPUT },
  );
}

function buildRecursion(value: string): WorkflowSpec {
  const recursiveTemplate = {
    name: 'grow',
    ...TEXT_INPUT,
    steps: [[{ name: 'again', template: 'grow', ...buildTextArguments(value) }]],
  };
  return { ...buildSpec(recursiveTemplate), ...buildTextArguments('ab') };
}

export function buildPodLoop(podCount: number): WorkflowSpec {
  return {
    ...buildSpec(buildLoop('main', 'pod', podCount), POD_TEMPLATE),
    podGC: { strategy: 'OnPodCompletion', deleteDelayDuration: '0s' },
  };
}

export function buildSuspendLoop(itemCount: number): WorkflowSpec {
  return buildSpec(buildLoop('main', 'leaf', itemCount), LEAF_TEMPLATE);
}

const PARAM_LOOP_1000 = { withSequence: undefined, withParam: '{{=toJson(1..1000)}}' };
const PARAMETER_POD = {
  ...POD_TEMPLATE,
  container: { ...POD_TEMPLATE.container, args: ['{{=len(inputs.parameters.text)}}'] },
};

export const OVERSIZED_CASES = {
  'repeated-parameter': { spec: buildParameterLoop(LEAF_TEMPLATE, 5000, `{{item}} ${TEXT_TAG}`), limits: [] },
  'repeated-parameter-pods': { spec: buildParameterLoop(PARAMETER_POD, 1000, `{{item}} ${TEXT_TAG}`), limits: [] },
  substrings: {
    spec: buildSpec(
      buildLoop('main', 'leaf', 200, buildTextArguments("{{=sprig.repeat(1000000, '0123456789')[0:20]}}")),
      {
        ...LEAF_TEMPLATE,
        ...TEXT_INPUT,
      },
    ),
    limits: [],
  },
  'nested-sequences': {
    spec: buildSpec(
      buildLoop('outer', 'middle', 1000),
      buildLoop('middle', 'inner', 1000),
      buildLoop('inner', 'leaf', 1000, { when: 'false' }),
      LEAF_TEMPLATE,
    ),
    limits: ['nodes'],
    template: 'middle',
  },
  'nested-params': {
    spec: buildSpec(
      buildLoop('outer', 'inner', 0, PARAM_LOOP_1000),
      buildLoop('inner', 'leaf', 0, PARAM_LOOP_1000),
      LEAF_TEMPLATE,
    ),
    limits: ['nodes'],
    template: 'inner',
  },
  'doubling-parameter': { spec: buildRecursion(TEXT_TAG + TEXT_TAG), limits: ['text'], template: 'grow' },
  'doubling-expression': {
    spec: buildRecursion('{{=inputs.parameters.text + inputs.parameters.text}}'),
    limits: ['text'],
    template: 'grow',
  },
  'binary-recursion': {
    spec: buildSpec({ name: 'split', dag: { tasks: ['a', 'b'].map((name) => ({ name, template: 'split' })) } }),
    limits: ['nodes', 'bytes'],
    template: 'split',
  },
  'unlimited-retries': {
    spec: buildSpec(
      {
        name: 'fail',
        retryStrategy: { retryPolicy: 'Always' },
        steps: [[{ name: 'a', template: 'leaf', when: "{{=int('x')}}" }]],
      },
      LEAF_TEMPLATE,
    ),
    limits: ['nodes', 'bytes'],
    template: 'fail',
  },
  'distinct-values': {
    spec: buildParameterLoop(LEAF_TEMPLATE, 5000, '{{=item + inputs.parameters.text}}'),
    limits: ['bytes'],
    template: 'leaf',
  },
  'costly-expression': {
    spec: buildSpec(buildLoop('main', 'leaf', 100_000, { when: `{{=${EXPENSIVE_CONDITION}}}` }), LEAF_TEMPLATE),
    limits: ['steps'],
    template: 'main',
  },
  'costly-hooks': {
    spec: buildSpec(
      buildLoop('main', 'pod', 1000, {
        hooks: {
          ended: { template: 'leaf', expression: `steps.each.status == 'Succeeded' && ${EXPENSIVE_CONDITION}` },
        },
      }),
      POD_TEMPLATE,
      LEAF_TEMPLATE,
    ),
    limits: ['steps'],
    template: 'main',
  },
  'aggregated-outputs': {
    spec: buildSpec(
      {
        name: 'main',
        steps: [
          [{ name: 'make', template: 'make', withSequence: { count: '500' } }],
          [{ name: 'use', template: 'leaf', ...buildTextArguments('{{steps.make.outputs.parameters.out}}') }],
        ],
      },
      {
        name: 'make',
        steps: [[{ name: 'a', template: 'leaf', ...buildTextArguments('') }]],
        outputs: { parameters: [{ name: 'out', valueFrom: { parameter: repeatText(100_000) } }] },
      },
      { ...LEAF_TEMPLATE, ...TEXT_INPUT },
    ),
    limits: ['text', 'bytes'],
    template: 'main',
  },
  'artifact-lists': {
    spec: buildSpec(buildLoop('main', 'leaf', 20_000), {
      ...LEAF_TEMPLATE,
      inputs: { artifacts: buildArray(500, (index) => ({ name: `a${index}`, raw: { data: 'x'.repeat(100) } })) },
    }),
    limits: ['bytes'],
    template: 'leaf',
  },
  'long-item-names': {
    spec: buildSpec(
      buildLoop('outer', 'inner', 0, { withSequence: undefined, withParam: `["${repeatText(100_000)}"]` }),
      buildLoop('inner', 'leaf', 20_000),
      LEAF_TEMPLATE,
    ),
    limits: ['bytes'],
    template: 'inner',
  },
  'dense-edges': {
    spec: buildSpec(
      {
        name: 'main',
        dag: {
          tasks: [
            { name: 'wide', template: 'leaf', withSequence: { count: '10000' } },
            ...buildArray(2000, (index) => ({ name: `t${index}`, template: 'leaf', dependencies: ['wide'] })),
          ],
        },
      },
      LEAF_TEMPLATE,
    ),
    limits: ['bytes', 'nodes'],
    template: 'main',
  },
  'metrics-per-item': {
    spec: buildSpec(buildLoop('main', 'leaf', 100_000), {
      ...LEAF_TEMPLATE,
      metrics: {
        prometheus: buildArray(100, (index) => ({
          name: `m${index}`,
          help: 'h'.repeat(1000),
          counter: { value: '1' },
        })),
      },
    }),
    limits: ['steps'],
    template: 'leaf',
  },
  'hooks-per-item': {
    spec: buildSpec(
      buildLoop('main', 'leaf', 10_000, {
        hooks: Object.fromEntries(buildArray(100, (index) => [`h${index}`, { template: 'leaf', expression: 'true' }])),
      }),
      LEAF_TEMPLATE,
    ),
    limits: ['nodes', 'bytes'],
    template: 'main',
  },
} satisfies Record<string, OversizedCase>;
