import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { getShortNodeName } from '../../../src/api/node-names.ts';
import { parseYaml } from '../../../src/api/yaml/parse.ts';
import { planRetry, planSkip } from '../../../src/client/rerun/retry.ts';
import { generateWorkflow } from '../../engine/support/generate.ts';
import { createFaultOptions, expectCleanCompletion, SEEDS, SIMULATION_COUNT } from '../../engine/support/invariants.ts';
import { cloneJson, interpretPodArgs } from '../../engine/support/simulator.ts';
import { buildTestWorkflow } from '../../engine/support/templates.ts';
import { SimulatedHandle } from './simulated-handle.ts';

const tempDirectory = mkdtempSync(path.join(tmpdir(), 'tiphys-retry-'));
afterAll(() => rmSync(tempDirectory, { recursive: true }));

function writeManifest(object) {
  const file = path.join(tempDirectory, 'fixed.yaml');
  writeFileSync(file, JSON.stringify({ apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', ...object }));
  return file;
}

const interpretAsSuccess = (pod) =>
  interpretPodArgs({
    ...pod,
    template: {
      ...pod.template,
      container: { args: pod.template.container?.args?.filter((argument) => !/^(exit|evicted|sleep)/.test(argument)) },
    },
  });
const getReasons = ({ steps }) => Object.fromEntries(steps.map(({ name, reason }) => [name, reason]));

async function simulateRerun(handle, plan, options = { getPodResult: interpretAsSuccess }) {
  await plan.apply();
  const simulation = await handle.simulate(options);
  return {
    simulation,
    phase: simulation.status.phase,
    launchedNames: simulation.launchedPods.map(({ nodeName }) => nodeName).sort(),
  };
}

const buildEchoTask = (name, text, extraFields = '') =>
  `{name: ${name}, template: echo, arguments: {parameters: [{name: text, value: "${text}"}]}, ${extraFields}}`;
const buildPipeline = (firstText = 'one', templateField = 'template: fail') =>
  buildTestWorkflow(
    `dag: {tasks: [${buildEchoTask('a', firstText)}, ${buildEchoTask('b', '{{tasks.a.outputs.parameters.echoed}}', 'depends: a')},
      ${buildEchoTask('independent', '{{workflow.parameters.x}}')}, {name: c, ${templateField}, depends: b}, {name: d, template: pass, depends: c}]}`,
    '{onExit: pass, arguments: {parameters: [{name: x, value: submitted}]}}',
  );

describe('retrying a completed workflow', () => {
  it('reruns the failed step, its omitted dependents and the exit handler', async () => {
    const handle = await SimulatedHandle.create(buildPipeline());
    const plan = await planRetry(handle);
    expect([getReasons(plan), plan.reusedCount]).toEqual([{ c: 'failed', onExit: 'succeeded, but is not reused' }, 3]);
    expect(await simulateRerun(handle, plan)).toMatchObject({
      phase: 'Succeeded',
      launchedNames: ['wf.c', 'wf.d', 'wf.onExit'],
    });
  });

  it('keeps a handled failure unless it is the only failure', async () => {
    const tasks = '{name: a, template: fail}, {name: b, template: pass, depends: a.Failed}';
    const unhandledCase = await SimulatedHandle.create(
      buildTestWorkflow(`dag: {tasks: [${tasks}, {name: c, template: fail}]}`),
    );
    expect(getReasons(await planRetry(unhandledCase))).toEqual({ c: 'failed' });
    const handledCase = await SimulatedHandle.create(
      buildTestWorkflow(`dag: {tasks: [${tasks}, {name: c, template: pass, depends: a}]}`),
    );
    expect(await simulateRerun(handledCase, await planRetry(handledCase))).toMatchObject({
      phase: 'Succeeded',
      launchedNames: ['wf.a', 'wf.c'],
    });
  });

  it('restarts the steps that a selector matches, with new parameters', async () => {
    const handle = await SimulatedHandle.create(buildPipeline('one', 'template: pass'));
    await expect(planRetry(handle)).rejects.toThrow('wf has succeeded');
    const plan = await planRetry(handle, { restartSelector: 'displayName=independent', parameters: { x: 'other' } });
    const { simulation, launchedNames } = await simulateRerun(handle, plan);
    expect([launchedNames, simulation.getInput('independent')]).toEqual([['wf.independent', 'wf.onExit'], 'other']);
  });

  it('retries only the named node, with its attempt count reset', async () => {
    const handle = await SimulatedHandle.create(
      buildTestWorkflow('steps: [[{name: a, template: long-backoff}, {name: b, template: fail}]]'),
    );
    expect(await simulateRerun(handle, await planRetry(handle, { nodes: ['a(3)'] }))).toMatchObject({
      phase: 'Failed',
      launchedNames: ['wf[0].a(0)'],
    });
  });

  it('rejects one of two failures under failFast, and accepts their template', async () => {
    const handle = await SimulatedHandle.create(
      buildTestWorkflow('{failFast: true, steps: [[{name: a, template: fail}, {name: b, template: fail}]]}'),
    );
    await expect(planRetry(handle, { nodes: ['a'] })).rejects.toThrow('wf has failFast, and b has also failed');
    expect((await simulateRerun(handle, await planRetry(handle, { nodes: ['wf'] }))).phase).toBe('Succeeded');
  });

  it('rejects an unknown node, a node that has not failed, and a selector that matches nothing', async () => {
    const handle = await SimulatedHandle.create(buildPipeline());
    await expect(planRetry(handle, { nodes: ['indepedent'] })).rejects.toThrow(/no node "indepedent".*independent/);
    await expect(planRetry(handle, { nodes: ['d'] })).rejects.toThrow('d has not failed: it is Omitted');
    await expect(planRetry(handle, { restartSelector: 'displayName=z' })).rejects.toThrow('no step of wf matches');
  });
});

describe('planning a rerun of a running workflow', () => {
  const startWorkflow = (tasks) =>
    SimulatedHandle.create(buildTestWorkflow(`dag: {tasks: [{name: slow, template: slow}, ${tasks}]}`), {}, 20);

  it('rejects a node whose dependent has run, as the engine does', async () => {
    const handle = await startWorkflow('{name: a, template: fail}, {name: b, template: pass, depends: a.Failed}');
    await expect(planRetry(handle, { nodes: ['a'] })).rejects.toThrow('b has already processed the failure');
  });

  it('does not count an exit hook that the engine reruns as reused', async () => {
    const handle = await startWorkflow('{name: a, template: fail, hooks: {exit: {template: pass}}}');
    const plan = await planRetry(handle, { nodes: ['a'] });
    expect([Object.keys(getReasons(plan)), plan.reusedCount]).toEqual([['a', 'a.onExit'], 0]);
  });
});

describe('retrying with a spec override', () => {
  it('keeps unchanged steps and the submitted parameter values', async () => {
    const handle = await SimulatedHandle.create(buildPipeline());
    const fixedWorkflow = buildPipeline('one', 'template: pass');
    fixedWorkflow.spec.arguments.parameters[0].value = 'default';
    fixedWorkflow.spec.nodeSelector = { disk: 'fast' };
    const plan = await planRetry(handle, { files: [writeManifest(fixedWorkflow)] });
    expect(plan.notices).toEqual([`The parameter x remains "submitted". For the file's value, add -p x=default`]);
    expect(await simulateRerun(handle, plan, {})).toMatchObject({
      phase: 'Succeeded',
      launchedNames: ['wf.c', 'wf.d', 'wf.onExit'],
    });
  });

  it('reruns a step whose inputs or definition changed, and its dependents', async () => {
    const handle = await SimulatedHandle.create(buildPipeline());
    const plan = await planRetry(handle, { files: [writeManifest(buildPipeline('two', 'template: pass'))] });
    expect(getReasons(plan)).toMatchObject({ a: 'its inputs have changed', b: 'succeeded, but is not reused' });
    const editedWorkflow = cloneJson(buildPipeline());
    editedWorkflow.spec.templates.find(({ name }) => name === 'echo').container.image = 'newer';
    expect(getReasons(await planRetry(handle, { files: [writeManifest(editedWorkflow)] }))).toMatchObject({
      independent: 'its definition has changed',
    });
    const { simulation, launchedNames } = await simulateRerun(handle, plan, {});
    expect([launchedNames, simulation.getInput('b')]).toEqual([['wf.a', 'wf.b', 'wf.c', 'wf.d', 'wf.onExit'], 'two']);
  });

  it('keeps a step that references the hostNodeName of the previous step', async () => {
    const buildSteps = (lastTemplate) =>
      buildTestWorkflow(
        `steps: [[{name: a, template: pass}], [${buildEchoTask('b', '{{steps.a.hostNodeName}}')}], [{name: c, template: ${lastTemplate}}]]`,
      );
    const handle = await SimulatedHandle.create(buildSteps('fail'));
    expect(
      (await simulateRerun(handle, await planRetry(handle, { files: [writeManifest(buildSteps('pass'))] })))
        .launchedNames,
    ).toEqual(['wf[2].c']);
  });

  it('keeps a step whose group index changed, and reruns a step whose result is newly referenced', async () => {
    const buildSteps = (...rows) => buildTestWorkflow(`steps: [${rows.map((row) => `[${row}]`)}]`);
    const handle = await SimulatedHandle.create(
      buildSteps('{name: a, template: pass}', buildEchoTask('b', 'x'), '{name: c, template: fail}'),
    );
    const resultPlan = await planRetry(handle, {
      files: [writeManifest(buildSteps(buildEchoTask('b', 'x'), buildEchoTask('c', '{{steps.b.outputs.result}}')))],
    });
    expect(getReasons(resultPlan).b).toBe('its result is now needed');
    const plan = await planRetry(handle, {
      files: [writeManifest(buildSteps(buildEchoTask('b', 'x'), '{name: c, template: pass}'))],
    });
    expect(await simulateRerun(handle, plan, {})).toMatchObject({ phase: 'Succeeded', launchedNames: ['wf[1].c'] });
  });

  it.each([
    ['workflowTemplateRef', { workflowTemplateRef: { name: 'shared' } }],
    [
      'templateRef',
      parseYaml(
        '{entrypoint: top, templates: [{name: top, steps: [[{name: s, templateRef: {name: shared, template: main}}]]}]}',
      ),
    ],
  ])('overrides a template referenced by %s, for this workflow only', async (_, spec) => {
    const buildSharedTemplate = (templateName) => ({
      kind: 'WorkflowTemplate',
      metadata: { name: 'shared' },
      spec: buildTestWorkflow(`steps: [[{name: a, template: pass}], [{name: b, template: ${templateName}}]]`).spec,
    });
    const handle = await SimulatedHandle.create({ spec }, { templates: [buildSharedTemplate('fail')] });
    const { phase, launchedNames } = await simulateRerun(
      handle,
      await planRetry(handle, { files: [writeManifest(buildSharedTemplate('pass'))] }),
      {},
    );
    expect([phase, launchedNames]).toEqual(['Succeeded', [expect.stringMatching(/\.b$/)]]);
  });

  it('rejects an invalid or unrelated file', async () => {
    const handle = await SimulatedHandle.create(buildPipeline());
    await expect(planRetry(handle, { files: [writeManifest(buildPipeline('one', 'template: pas'))] })).rejects.toThrow(
      /nothing was changed\n.*fixed.yaml:1:\d+: error: .*pas/,
    );
    await expect(
      planRetry(handle, { files: [writeManifest({ ...buildPipeline(), kind: 'WorkflowTemplate' })] }),
    ).rejects.toThrow('no template that wf uses');
  });
});

describe('skipping a step of a completed workflow', () => {
  const simulateCountFailure = () =>
    SimulatedHandle.create(
      buildTestWorkflow(
        `steps: [[{name: count, template: count}], [${buildEchoTask('use', '{{steps.count.outputs.parameters.rows}} {{steps.count.outputs.parameters.unit}}')}]]`,
        `templates:
- name: count
  container: {image: i, args: [exit 1]}
  outputs: {parameters: [{name: rows, valueFrom: {path: /r}}, {name: unit, valueFrom: {path: /u, default: lines}}]}`,
      ),
    );

  it('passes the supplied and default outputs to later steps, and keeps them after a spec override', async () => {
    const handle = await simulateCountFailure();
    const plan = await planSkip(handle, { node: 'count', outputs: { parameters: { rows: 12 } } });
    const { simulation, launchedNames } = await simulateRerun(handle, plan, {
      getPodResult: () => ({ phase: 'Failed' }),
    });
    expect([launchedNames, simulation.getInput('use')]).toEqual([['wf[1].use'], '12 lines']);
    const overridePlan = await planRetry(handle, {
      files: [writeManifest({ metadata: { name: 'wf' }, spec: handle.object.spec })],
    });
    expect(await simulateRerun(handle, overridePlan, {})).toMatchObject({
      phase: 'Succeeded',
      launchedNames: ['wf[1].use'],
    });
  });

  it.each([
    [undefined, 'no value for parameter "rows"'],
    [{ parameters: { row: 1 } }, 'there is no output parameter "row": did you mean "rows"?'],
    [{ rows: 1 }, 'there is no field "rows": expected one of parameters, artifacts, result, exitCode'],
    [{ parameters: { rows: 1 }, artifacts: { x: 'y' } }, 'there is no output artifact "x": none is declared'],
    [[1], 'expected a map'],
  ])('rejects the outputs %j', async (outputs, message) => {
    await expect(planSkip(await simulateCountFailure(), { node: 'count', outputs })).rejects.toThrow(
      `invalid outputs for count: ${message}`,
    );
  });
});

describe('failed generated workflows', { timeout: 60_000 + SIMULATION_COUNT * 1000 }, () => {
  const listSucceededPods = (handle) =>
    Object.values(handle.object.status.nodes).filter(({ type, phase }) => type === 'Pod' && phase === 'Succeeded');

  it.each(['without an override', 'with their own spec as an override'])(
    'are retried %s, and repeat only the steps that the plan lists',
    async (mode) => {
      let retriedCount = 0;
      for (const seed of SEEDS.slice(0, SIMULATION_COUNT / 2)) {
        const workflow = generateWorkflow(seed);
        const handle = await SimulatedHandle.create(workflow, createFaultOptions(seed));
        if (handle.object.status.phase === 'Succeeded') continue;
        const succeededNames = new Set(listSucceededPods(handle).map(({ name }) => name));
        const plainPlan = await planRetry(handle);
        const plan =
          mode === 'without an override' ? plainPlan : await planRetry(handle, { files: [writeManifest(workflow)] });
        const { simulation, launchedNames } = await simulateRerun(handle, plan);
        expectCleanCompletion(simulation, seed);
        const listedNames = plan.steps.map(({ name }) => name);
        const isListed = (name) => listedNames.some((shortName) => getShortNodeName(name, 'wf').startsWith(shortName));
        expect(
          launchedNames.filter((name) => succeededNames.has(name) && !isListed(name)),
          `seed ${seed}`,
        ).toEqual([]);
        expect(
          plan.steps.filter(({ reason }) => /changed|unknown|needed/.test(reason)),
          `seed ${seed}`,
        ).toEqual([]);
        retriedCount++;
      }
      expect(retriedCount).toBeGreaterThan(SIMULATION_COUNT / 10);
    },
  );
});
