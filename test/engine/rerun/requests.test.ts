import { describe, expect, it } from 'vitest';
import { cloneJson, interpretPodArgs, Simulation, simulateWorkflow } from '../support/simulator.ts';
import { buildTestWorkflow } from '../support/templates.ts';

/** The second execution of a node succeeds. */
const interpretPod = (pod) =>
  interpretPodArgs(pod.nodeName.includes('~') && pod.template.name !== 'echo' ? { template: {} } : pod);
const listLaunchedNodes = (simulation) => simulation.launchedPods.map(({ nodeName }) => nodeName);
const buildDagWithSlowTask = (tasks, extraFields = '') =>
  `dag: {${extraFields} tasks: [{name: slow, template: slow}, ${tasks}]}`;

async function simulateUntilFailure(main, spec) {
  return (await Simulation.start(buildTestWorkflow(main, spec), { getPodResult: interpretPod })).run(20);
}

describe('retrying a node of a running workflow', () => {
  const chainedTasks = buildDagWithSlowTask('{name: a, template: fail}, {name: b, template: pass, depends: a}');

  it('reruns it in a new pod, and then runs its omitted dependents', async () => {
    const simulation = await simulateUntilFailure(chainedTasks);
    expect(simulation.requestRerun('retry', 'a')()).toBe('applied');
    expect(simulation.run().phases).toEqual({
      wf: 'Succeeded',
      slow: 'Succeeded',
      a: 'Succeeded',
      b: 'Succeeded',
      'a (superseded)': 'Failed',
      'b (superseded)': 'Omitted',
    });
    expect(listLaunchedNodes(simulation)).toEqual(['wf.a', 'wf.slow', 'wf.a~1', 'wf.b~1']);
    expect(new Set(simulation.launchedPods.map(({ podName }) => podName)).size).toBe(4);
    expect([simulation.status.progress, simulation.getNode('wf').progress]).toEqual(['3/3', '3/3']);
  });

  it('applies a request once, and ignores a late report from the first pod', async () => {
    const simulation = await simulateUntilFailure(chainedTasks);
    const { id } = simulation.getNode('a');
    simulation.requestRerun('retry', 'a');
    simulation.editSpec({}).send({ kind: 'pod', node: id, report: { phase: 'Failed' } });
    expect(simulation.requestRerun('retry', 'wf.a')()).toBe('refused: wf.a has already been retried or skipped');
    expect(simulation.run().status.phase).toBe('Succeeded');
    expect(listLaunchedNodes(simulation)).toHaveLength(4);
  });

  it('defers a request that arrives before the failure event', async () => {
    const simulation = await Simulation.start(buildTestWorkflow('steps: [[{name: a, template: fail}]]'), {
      getPodResult: interpretPod,
    });
    const getResult = simulation.requestRerun('retry', 'wf[0].a');
    expect(getResult()).toBeUndefined();
    expect([simulation.run().status.phase, getResult()]).toEqual(['Succeeded', 'applied']);
  });

  it('resets a failed template, and keeps its succeeded steps and items', async () => {
    const simulation = await simulateUntilFailure(
      buildDagWithSlowTask('{name: inner, template: inner}'),
      `templates:
- name: inner
  steps:
  - [{name: first, template: pass}]
  - [{name: each, template: exit, withItems: [0, 1], arguments: {parameters: [{name: code, value: "{{item}}"}]}}]
  - [{name: last, template: pass}]`,
    );
    simulation.requestRerun('retry', 'each(1:1)');
    expect(simulation.run().status.phase).toBe('Succeeded');
    expect(listLaunchedNodes(simulation).slice(4)).toEqual(['wf.inner[1].each(1:1)~1', 'wf.inner[2].last']);
    expect(simulation.getNode('first').boundaryID).toBe(simulation.getNode('inner').id);
    expect([simulation.getNode('inner').progress, simulation.getNode('wf').progress]).toEqual(['4/4', '5/5']);
  });

  it("aggregates a loop's outputs from the reused items and the skipped item, in order", async () => {
    const simulation = await simulateUntilFailure(
      buildDagWithSlowTask(`{name: each, template: fail-on-b, withItems: [a, b, c], arguments: {parameters: [{name: x, value: "{{item}}"}]}},
        {name: sum, template: echo, depends: each, arguments: {parameters: [{name: text, value: "{{tasks.each.outputs.result}}"}]}}`),
      `templates:
- name: fail-on-b
  inputs: {parameters: [{name: x}]}
  container: {image: i, args: ["echo {{inputs.parameters.x}}", "exit {{= inputs.parameters.x == 'b' ? 1 : 0 }}"]}`,
    );
    simulation.requestRerun('skip', 'each(1:b)', { result: 'supplied' });
    expect(simulation.run().getInput('sum')).toBe('["a","supplied","c"]');
  });

  it('restarts a daemon, reacquires locks, and runs the exit hook for each execution', async () => {
    const simulation = await simulateUntilFailure(
      buildDagWithSlowTask('{name: inner, template: inner}'),
      `templates:
- {name: guarded, synchronization: {mutexes: [{name: deploy}]}, container: {image: i, args: [exit 1]}}
- name: inner
  steps: [[{name: db, template: server}], [{name: a, template: guarded, hooks: {exit: {template: pass}}}]]`,
    );
    simulation.options.getPodResult = (pod) => (pod.template.daemon ? interpretPodArgs(pod) : interpretPod(pod));
    simulation.requestRerun('retry', 'a');
    expect([...simulation.run(0.5).lockHolders.values()]).toEqual([simulation.getNode('a').id]);
    expect(simulation.run().status.phase).toBe('Succeeded');
    expect(listLaunchedNodes(simulation).slice(4)).toEqual([
      'wf.inner[0].db~1',
      'wf.inner[1].a~1',
      'wf.inner[1].a.onExit~1',
    ]);
  });

  it('excludes the superseded failure from workflow.failures', async () => {
    const simulation = await simulateUntilFailure(
      chainedTasks,
      '{onExit: report, templates: [{name: report, container: {image: i, args: ["{{workflow.status}} {{workflow.failures}}"]}}]}',
    );
    simulation.requestRerun('retry', 'a');
    expect(simulation.run().launchedPods.at(-1).template.container.args).toEqual(['Succeeded "null"']);
  });

  it.each([
    ['a', buildDagWithSlowTask('{name: a, template: pass}'), 'a has not failed: it is Succeeded'],
    [
      'a',
      buildDagWithSlowTask('{name: a, template: fail}, {name: b, template: pass, depends: a.Failed}'),
      'b has already processed the failure',
    ],
    [
      'a',
      buildDagWithSlowTask('{name: a, template: fail}', 'failFast: true,'),
      'wf is being cancelled: template has failed or errored children and failFast enabled',
    ],
    [
      'a(0)',
      buildDagWithSlowTask('{name: a, template: long-backoff}'),
      'a(0) cannot be rerun separately: it is an attempt or a container of a step',
    ],
    [
      'a',
      'steps: [[{name: a, template: fail, continueOn: {failed: true}}], [{name: b, template: slow}]]',
      'b has already processed the failure',
    ],
  ])('rejects %s in %s, and changes nothing', async (node, main, reason) => {
    const simulation = await simulateUntilFailure(main);
    const statusBefore = cloneJson(simulation.status);
    expect(simulation.requestRerun('retry', node)()).toBe(`refused: ${reason}`);
    expect(simulation.status).toEqual(statusBefore);
  });

  it('rejects a skip of a loop, as the client does', async () => {
    const simulation = await simulateUntilFailure(
      buildDagWithSlowTask('{name: each, template: fail, withItems: [x, y]}'),
    );
    expect(simulation.requestRerun('skip', 'each', {})()).toMatch(/^refused: each is not a single step or task/);
  });

  it('rejects a request for a nonexistent node when the workflow completes', async () => {
    const simulation = await simulateUntilFailure(chainedTasks);
    const getResult = simulation.requestRerun('retry', 'wf.nowhere');
    expect([simulation.run().status.phase, getResult()]).toEqual(['Failed', 'refused: workflow completed']);
  });
});

describe('stubs', () => {
  it('replace each item whose condition is true, and no step of the same name in another template', async () => {
    const simulation = await simulateWorkflow(
      buildTestWorkflow(
        'steps: [[{name: a, template: pass}, {name: inner, template: inner}]]',
        'templates: [{name: inner, steps: [[{name: a, template: fail, withItems: [x.y, z], when: "\'{{item}}\' != z"}]]}]',
      ),
      { stubs: [{ step: 'inner.a', outputs: { parameters: [{ name: 'p', value: 'v', globalName: 'g' }] } }] },
    );
    expect(simulation.phases).toMatchObject({ wf: 'Succeeded', 'a(0:x.y)': 'Succeeded', 'a(1:z)': 'Skipped' });
    expect(listLaunchedNodes(simulation)).toEqual(['wf[0].a']);
    expect(simulation.status.outputs.parameters).toEqual([{ name: 'g', value: 'v' }]);
  });
});

describe('a long outage', () => {
  it('causes 96 attempts on the first day, at times aligned across all waiting nodes', async () => {
    const requests = [];
    const simulation = await Simulation.start(buildTestWorkflow('steps: [[{name: a, template: pass}]]'), {
      handleRequest: (request) => void requests.push(request) ?? { kind: 'later', message: 'the webhook is down' },
    });
    simulation.run(86_400);
    expect(requests.length).toBe(96);
    expect((simulation.state.nodes['wf[0].a'].timers.wake - simulation.state.startedAtMs) % 1_800_000).toBe(0);
  });
});
