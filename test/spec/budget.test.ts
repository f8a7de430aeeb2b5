import { expect, it } from 'vitest';
import { DEFAULT_BUDGET } from '../../src/api/limits/budget.ts';
import { admitWorkflow } from '../../src/spec/admit.ts';
import { checkDocuments } from '../../src/spec/documents.ts';
import { buildPodLoop, OVERSIZED_CASES } from '../support/oversized-specs.ts';

function lintSpec(spec: object, budget = DEFAULT_BUDGET): string[] {
  const text = JSON.stringify({ kind: 'Workflow', spec });
  const { diagnostics } = checkDocuments([{ file: 'a', text }], undefined, budget);
  return diagnostics.filter(({ severity }) => severity === 'error').map(({ message }) => message);
}

function buildNestedLoops(outerFields: object, count = '1000'): object {
  const step = { name: 'a', withSequence: { count } };
  return {
    entrypoint: 'outer',
    arguments: { parameters: [{ name: 'width', value: '1000' }] },
    templates: [
      { name: 'outer', steps: [[{ ...step, template: 'inner', ...outerFields }]] },
      { name: 'inner', dag: { tasks: [{ ...step, template: 'leaf' }] } },
      { name: 'leaf', suspend: {} },
    ],
  };
}

it.each([
  ['nested-sequences', "template 'middle' creates at least 1003002 nodes, over the limit of 210000 nodes"],
  ['binary-recursion', "template 'split' creates at least 262142 nodes"],
  [
    'doubling-parameter',
    "inputs.parameters.text of template 'grow' reaches 33554432 characters, over the limit of 16 MiB",
  ],
] as const)('rejects %s', (name, expected) => {
  expect(lintSpec(OVERSIZED_CASES[name].spec)).toEqual([expect.stringContaining(expected)]);
});

it('multiplies counts that come from parameters', () => {
  expect(lintSpec(buildNestedLoops({}, '{{workflow.parameters.width}}'))).toEqual([
    expect.stringContaining("template 'outer' creates at least 1002002 nodes"),
  ]);
});

it('accepts a workflow that may stay within the budget', () => {
  expect(lintSpec(buildPodLoop(100_000))).toEqual([]);
  expect(lintSpec(OVERSIZED_CASES['repeated-parameter'].spec)).toEqual([]);
  expect(lintSpec(buildNestedLoops({ when: '{{item}} == 0' }))).toEqual([]);
  expect(lintSpec(buildNestedLoops({}), { ...DEFAULT_BUDGET, nodes: 2_000_000 })).toEqual([]);
});

it('defers annotations that multiply a parameter to run time', async () => {
  const annotations = { small: '{{workflow.name}}', large: '{{workflow.parameters.p}}'.repeat(2000) };
  const parameters = [{ name: 'p', value: 'x'.repeat(500_000) }];
  const spec = { ...buildPodLoop(1), arguments: { parameters }, workflowMetadata: { annotations } };
  const admission = await admitWorkflow({ metadata: { name: 'wf' }, spec }, { fetchTemplate: async () => undefined });
  expect(admission).toMatchObject({ ok: true, metadata: { annotations: { small: 'wf' } } });
  expect(admission.metadata.annotations.large).toBeUndefined();
});

it('rejects references whose pod metadata multiplies past the limit', async () => {
  const templates = Array.from({ length: 400 }, (_, index) => ({ name: `t${index}`, suspend: {} }));
  const steps = [templates.map(({ name }) => ({ name, templateRef: { name: 'library', template: name } }))];
  const library = { metadata: {}, spec: { templates, podMetadata: { annotations: { a: 'x'.repeat(100_000) } } } };
  const spec = { entrypoint: 'main', templates: [{ name: 'main', steps }] };
  expect(await admitWorkflow({ metadata: { name: 'wf' }, spec }, { fetchTemplate: async () => library })).toMatchObject(
    {
      ok: false,
      message: expect.stringMatching(
        /in namespaced\/library\/t\d+: the referenced templates exceed the limit of 16 MiB/,
      ),
    },
  );
});
