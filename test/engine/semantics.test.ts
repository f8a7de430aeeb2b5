// Hooks, artifact arguments, container set edges, editable limits, metadata and display names.
import { describe, expect, it } from 'vitest';
import { cloneJson, interpretPodArgs, Simulation, START_MS, simulateWorkflow } from './support/simulator.ts';
import { buildTestWorkflow } from './support/templates.ts';

const ONE_STEP = 'steps: [[{name: a, template: pass}]]';

describe('a lifecycle hook that runs longer than its hooked node', () => {
  it.each([ONE_STEP, 'dag: {tasks: [{name: a, template: pass}]}', 'container: {image: i}'])(
    'completes before the exit handler of a workflow with %s',
    async (main) => {
      const spec = `{onExit: pass, hooks: {started: {expression: 'workflow.status == "Running"', template: slow}}}`;
      const simulation = await simulateWorkflow(buildTestWorkflow(main, spec));
      expect(simulation.getNode('wf.hooks.started')).toMatchObject({ phase: 'Succeeded', outputs: { exitCode: '0' } });
      expect(simulation.launchedPods.at(-1)).toMatchObject({ nodeName: 'wf.onExit', atMs: START_MS + 100_000 });
      expect(simulation.status.phase).toBe('Succeeded');
    },
  );

  it('completes on a step that calls a steps template, whose daemon is still stopped', async () => {
    const hooks = `{started: {expression: 'steps.outer.status == "Running"', template: slow}}`;
    const innerTemplate = '{name: inner, steps: [[{name: daemon, template: server}], [{name: a, template: pass}]]}';
    const simulation = await Simulation.start(
      buildTestWorkflow(
        `steps: [[{name: outer, template: inner, hooks: ${hooks}}]]`,
        `{templates: [${innerTemplate}]}`,
      ),
    );
    expect(simulation.run(50).phases).toMatchObject({
      daemon: 'Succeeded',
      'outer.hooks.started': 'Running',
      wf: 'Running',
    });
    expect(simulation.run().phases).toMatchObject({ 'outer.hooks.started': 'Succeeded', wf: 'Succeeded' });
  });

  it('is stopped with the workflow if it is a daemon', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(ONE_STEP, `{hooks: {started: {expression: 'true', template: server}}}`),
    );
    expect([simulation.finished, simulation.status.phase]).toEqual([true, 'Succeeded']);
  });
});

describe('fromExpression in an artifact argument', () => {
  const getPodResult = (pod) => ({
    ...interpretPodArgs(pod),
    outputs: { artifacts: pod.template.outputs?.artifacts.map(({ name }) => ({ name, s3: { key: pod.nodeName } })) },
  });
  const producers = '{name: a, template: makes-file}, {name: b-2, template: makes-file}';
  const buildConsumer = (prefix: string) => {
    const fromExpression = `1 > 2 ? ${prefix}.a.outputs.artifacts.file : ${prefix}['b-2'].outputs.artifacts.file`;
    return `name: c, template: takes-file, arguments: {artifacts: [{name: in, fromExpression: "${fromExpression}"}]}`;
  };

  it.each([
    [`steps: [[${producers}], [{${buildConsumer('steps')}}]]`, 'wf[0].b-2'],
    [`dag: {tasks: [${producers}, {${buildConsumer('tasks')}, dependencies: [a, b-2]}]}`, 'wf.b-2'],
  ])('selects the artifact in %s', async (main, expectedKey) => {
    const simulation = await simulateWorkflow(buildTestWorkflow(main), { getPodResult });
    expect(simulation.getNode('c').inputs.artifacts).toEqual([{ name: 'in', path: '/in', s3: { key: expectedKey } }]);
  });
});

it('a container set has the edge to a container that is listed before its dependency', async () => {
  const simulation = await simulateWorkflow(
    buildTestWorkflow(
      'containerSet: {containers: [{name: main, image: i, dependencies: [first]}, {name: first, image: i}]}',
    ),
  );
  expect(simulation.getNode('wf').children).toEqual([simulation.getNode('first').id]);
  expect(simulation.getNode('first').children).toEqual([simulation.getNode('main').id]);
});

describe('removing a limit from a running workflow', () => {
  const FAN_OUT = 'steps: [[{name: a, template: slow, withSequence: {count: 3}}]]';

  async function removeLimit(limit: object, inheritedLimits?: object) {
    const simulation = await Simulation.start(buildTestWorkflow(FAN_OUT, JSON.stringify(limit)));
    simulation.state.inheritedLimits = inheritedLimits;
    simulation.editSpec(limit).run(5);
    return simulation.editSpec({ activeDeadlineSeconds: undefined, parallelism: undefined });
  }

  it('cancels activeDeadlineSeconds, which no pod enforces', async () => {
    const simulation = await removeLimit({ activeDeadlineSeconds: 15 });
    expect(simulation.run().status.phase).toBe('Succeeded');
    expect(simulation.launchedPods[0].timeoutAtMs).toBeUndefined();
  });

  it('starts the pods that waited for parallelism', async () => {
    expect((await removeLimit({ parallelism: 1 })).run(5).launchedPods).toHaveLength(3);
  });

  it('restores the inherited value', async () => {
    expect((await removeLimit({ parallelism: 1 }, { parallelism: 2 })).run(5).launchedPods).toHaveLength(2);
  });
});

describe('invalid workflowMetadata', () => {
  it.each([
    ['labels: {"bad key": a}', 'bad key'],
    ['annotations: {a/b/c: a}', 'a/b/c'],
    [`labelsFrom: {UPPER.case/name: {expression: "'a'"}}`, 'UPPER.case/name'],
  ])('is rejected at admission: %s', async (metadata, key) => {
    await expect(simulateWorkflow(buildTestWorkflow(ONE_STEP, `workflowMetadata: {${metadata}}`))).rejects.toThrow(
      `key "${key}"`,
    );
  });

  it.each([
    [`labels: {"{{= 'bad ' + 'key' }}": a}`, 'invalid label key "bad key"'],
    [`annotations: {large: "{{= repeat('x', 300000) }}"}`, 'limit of 262144 bytes'],
  ])('fails before the first pod if an expression produces it: %s', async (metadata, expectedMessage) => {
    const simulation = await simulateWorkflow(buildTestWorkflow(ONE_STEP, `workflowMetadata: {${metadata}}`));
    expect(simulation.status).toMatchObject({ phase: 'Error', message: expect.stringContaining(expectedMessage) });
    expect(simulation.launchedPods).toEqual([]);
  });
});

it('a workflow parameter whose ConfigMap is missing fails the workflow', async () => {
  const spec = 'arguments: {parameters: [{name: p, valueFrom: {configMapKeyRef: {name: absent, key: k}}}]}';
  expect((await simulateWorkflow(buildTestWorkflow(ONE_STEP, spec))).status).toMatchObject({
    phase: 'Failed',
    message: "workflow.parameters.p: key 'k' not found in ConfigMap 'absent'",
  });
});

describe('a step whose display name ends in " (superseded)"', () => {
  const buildWorkflow = (exitCode: number) =>
    buildTestWorkflow(
      'dag: {tasks: [{name: a, template: named}, {name: hold, template: gate}]}',
      `templates:
        - name: named
          annotations: {workflows.argoproj.io/display-name: a (superseded)}
          container: {image: i, args: [exit ${exitCode}]}`,
    );

  it('is not repeated after restarts from the status', async () => {
    let simulation = await simulateWorkflow(buildWorkflow(0));
    for (let restartCount = 0; restartCount < 2; restartCount++) {
      simulation = await simulateWorkflow(buildWorkflow(0), { previousStatus: cloneJson(simulation.status) });
      expect(simulation.launchedPods).toEqual([]);
    }
    expect(simulation.phases).toEqual({ wf: 'Running', 'a (superseded)': 'Succeeded', hold: 'Running' });
  });

  it('can be retried, and the restart distinguishes both executions', async () => {
    const simulation = await simulateWorkflow(buildWorkflow(1));
    const getResponse = simulation.requestRerun('retry', 'a (superseded)');
    expect([simulation.run().launchedPods.length, getResponse()]).toEqual([2, 'applied']);
    const restartedSimulation = await simulateWorkflow(buildWorkflow(1), {
      previousStatus: cloneJson(simulation.status),
    });
    expect([restartedSimulation.launchedPods, restartedSimulation.state.failedNodes]).toEqual([[], ['wf.a']]);
  });
});
