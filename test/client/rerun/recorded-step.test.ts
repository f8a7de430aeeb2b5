// Simulates the workflows that `tiphys run --only` and `--stub` build.
import { describe, expect, it } from 'vitest';
import { readRunInput } from '../../../src/client/manifests/run-input.ts';
import { parseStubs } from '../../../src/rerun/annotations.ts';
import { simulateWorkflow } from '../../engine/support/simulator.ts';
import { buildTestWorkflow } from '../../engine/support/templates.ts';
import { buildSimulatedHistory } from '../../replay/record-history.ts';
import { createCliHarness } from '../../support/cli.ts';

const typeMeta = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow' };
const buildArguments = (value) => `arguments: {parameters: [{name: text, value: "${value}"}]}`;
const inlineTemplate =
  'inline: {inputs: {parameters: [{name: text}]}, retryStrategy: {limit: 1}, container: {image: i, args: ["{{inputs.parameters.text}} {{workflow.parameters.x}}"]}}';

async function simulateInput({ workflow, supporting }) {
  const templates = supporting.map(({ object }) => object);
  return simulateWorkflow({ ...workflow, metadata: { name: 'wf' } }, { templates, stubs: parseStubs(workflow) });
}

describe('--only with a history and no other file', () => {
  const sharedTemplate = {
    kind: 'WorkflowTemplate',
    metadata: { name: 'shared' },
    spec: buildTestWorkflow(`steps: [[{name: deep, template: echo, ${buildArguments('far')}}]]`).spec,
  };
  const workflow = buildTestWorkflow(
    `dag: {tasks: [{name: each, template: echo, withItems: [a.b, c], ${buildArguments('{{item}}')}}, {name: own, ${inlineTemplate}, ${buildArguments('try {{retries}}')}},
      {name: other, templateRef: {name: shared, template: main}}, {name: never, template: pass, when: "1 == 2"}]}`,
    '{onExit: pass, arguments: {parameters: [{name: x, value: global}]}}',
  );

  async function readSingleStepInput(nodeName) {
    const history = buildSimulatedHistory(await simulateWorkflow(workflow, { templates: [sharedTemplate] }));
    return readRunInput([], {
      parameter: [],
      only: nodeName,
      from: createCliHarness().writeFile('history.json', JSON.stringify(history)),
    });
  }

  it.each([
    ['each(0:a.b)', 'echo a.b'],
    ['own', 'try 0 global'],
    ['other.deep', 'echo far'],
    ['other', 'echo far'],
  ])('runs only %s', async (node, argument) => {
    const { launchedPods } = await simulateInput(await readSingleStepInput(node));
    expect(launchedPods.map(({ template }) => template.container.args[0])).toEqual([argument]);
  });

  it.each([
    ['each', 'each is a group'],
    ['never', 'never has no recorded inputs'],
    ['nothing', 'has no node "nothing"'],
  ])('rejects %s', (node, message) => expect(readSingleStepInput(node)).rejects.toThrow(message));
});

describe('--stub', () => {
  const workflow = buildTestWorkflow(
    'steps: [[{name: apply, template: apply}], [{name: inner, template: inner}]]',
    `templates:
- {name: apply, resource: {action: get, flags: [pods]}}
- {name: inner, steps: [[{name: apply, template: fail}]]}`,
  );
  const readStubbedInput = (spec, ...stub) =>
    readRunInput([createCliHarness().writeFile('w.yaml', { ...typeMeta, ...spec })], { parameter: [], stub });

  it('lets a workflow with a resource template run locally', async () => {
    const singleStepWorkflow = buildTestWorkflow(
      'steps: [[{name: apply, template: apply}]]',
      'templates: [{name: apply, resource: {action: get, flags: [pods]}}]',
    );
    expect((await simulateInput(await readStubbedInput(singleStepWorkflow, 'apply'))).phases).toEqual({
      wf: 'Succeeded',
      apply: 'Succeeded',
    });
  });

  it('rejects a name that matches steps of different templates', async () => {
    await expect(readStubbedInput(workflow, 'apply')).rejects.toThrow('"apply" matches steps of several templates');
  });
});
