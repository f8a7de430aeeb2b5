import { describe, expect, it } from 'vitest';
import { getShortNodeName } from '../../src/api/node-names.ts';
import { iterateDecisions } from '../../src/replay/decisions.ts';
import { buildExplanation } from '../../src/replay/explain.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { interpretPodArgs } from '../engine/support/simulator.ts';
import { buildSimulatedHistory, replaySimulation } from './record-history.ts';

function formatExplanation({ node, summary, facts, causes, omittedCauses }): string[] {
  const details = [...facts.map(({ label, value }) => `${label}: ${value}`), ...causes.flatMap(formatExplanation)];
  if (omittedCauses) details.push(`${omittedCauses} more`);
  return [
    `${node ? getShortNodeName(node.name, 'wf') : 'the workflow'} ${summary}`,
    ...details.map((line) => `  ${line}`),
  ];
}
const getExplanationLines = (input, node?) => formatExplanation(buildExplanation(input, node) as never);
const buildDag = (...tasks) => `dag: {tasks: [${tasks.map((task) => `{${task}}`)}]}`;
const buildEchoCall = (text) => `template: echo, arguments: {parameters: [{name: text, value: "${text}"}]}`;
const EXIT_1_SUMMARY = 'failed: main: Error (exit code 1)';

describe('a failed workflow', () => {
  it('lists the unhandled failure first', async () => {
    const input = await replaySimulation(
      buildDag(
        'name: handled, template: fail',
        'name: handler, template: pass, depends: handled.Failed',
        'name: build, template: exit, depends: handler, arguments: {parameters: [{name: code, value: "2"}]}',
        'name: ship, template: pass, depends: build',
      ),
    );
    const causeLines = ['  build failed: main: Error (exit code 2)', '    inputs.parameters.code: "2"'];
    expect(getExplanationLines(input)).toEqual(['the workflow failed', ...causeLines]);
    expect(buildExplanation(input).causes[0].showsLog).toBe(true);
    expect(getExplanationLines(input, 'ship')).toEqual([
      'ship was omitted: its dependencies were not met',
      '  depends: build',
      '  build: Failed',
      ...causeLines,
    ]);
  });

  it('excludes a failure that continueOn handles, and explains why a later step never started', async () => {
    const input = await replaySimulation(
      'steps: [[{name: a, template: fail, continueOn: {failed: true}}, {name: b, template: fail}], [{name: c, template: pass}]]',
    );
    expect(getExplanationLines(input)).toEqual(['the workflow failed', `  b ${EXIT_1_SUMMARY}`]);
    expect(getExplanationLines(input, 'a')).toEqual([
      `a ${EXIT_1_SUMMARY}`,
      '  then: the workflow continued, because of continueOn',
    ]);
    expect(getExplanationLines(input, 'c')).toEqual(['c never started: wf completed first', `  b ${EXIT_1_SUMMARY}`]);
  });

  it('truncates the causes of a wide loop', async () => {
    const lines = getExplanationLines(
      await replaySimulation(buildDag('name: each, template: fail, withSequence: {count: "50"}')),
    );
    expect([lines.length, lines.at(-1)]).toEqual([7, '  45 more']);
  });

  it("shows a retry's attempts, and the variables of its expression", async () => {
    const conditionalRetryTemplate = `{name: conditional-retry, retryStrategy: {limit: 5, expression: "lastRetry.exitCode == '1'"}, container: {image: i, args: ["exit {{= asInt(retries) + 1 }}"]}}`;
    const input = await replaySimulation(buildDag('name: a, template: conditional-retry'), {
      spec: `templates: [${conditionalRetryTemplate}]`,
    });
    const strategyLines = ['  retryPolicy: Always', '  limit: 5', "  expression: lastRetry.exitCode == '1'"];
    expect(getExplanationLines(input, 'a')).toEqual([
      'a failed: retryStrategy.expression evaluated to false',
      '  attempt 1: Failed: main: Error (exit code 1)',
      '  attempt 2: Failed: main: Error (exit code 2)',
      ...strategyLines,
      '  lastRetry.exitCode: "2"',
      '  a(1) failed: main: Error (exit code 2)',
    ]);
    expect(getExplanationLines(input, 'a(0)')).toEqual([
      `a(0) ${EXIT_1_SUMMARY}`,
      '  then: it was retried',
      ...strategyLines,
      '  lastRetry.exitCode: "1"',
    ]);
  });

  it('shows the variables of a step that failed before its node was created', async () => {
    const input = await replaySimulation(
      `steps: [[{name: a, ${buildEchoCall('x y')}}], [{name: b, template: pass, when: "{{steps.a.outputs.result}} > 1"}]]`,
    );
    expect(getExplanationLines(input).slice(-2)).toEqual([
      '    when: {{steps.a.outputs.result}} > 1',
      '    steps.a.outputs.result: "x y"',
    ]);
  });

  it('ignores a superseded failure, and records the skip request', async () => {
    const { run: simulation } = await replaySimulation(buildDag('name: a, template: fail', 'name: b, template: slow'), {
      seconds: 5,
    });
    simulation.editSpec({ repairs: [{ id: 'r', action: 'skip', nodes: ['wf.a'], outputs: {} }] });
    const replayer = new Replayer(buildSimulatedHistory(simulation.run(5)));
    expect(getExplanationLines({ replayer, workflow: replayer.getWorkflow(replayer.lastFrameIndex) }, 'a')).toEqual([
      'a succeeded: skipped on request, with supplied outputs',
    ]);
    expect([...iterateDecisions(replayer)].flat()).toContainEqual(
      expect.objectContaining({ action: 'client request', detail: 'skip wf.a' }),
    );
  });

  it('reports a failed exit handler as the cause', async () => {
    expect(getExplanationLines(await replaySimulation('container: {image: i}', { spec: 'onExit: fail' }))).toEqual([
      'the workflow failed',
      `  onExit ${EXIT_1_SUMMARY}`,
    ]);
  });
});

describe('a skipped node', () => {
  const main = buildDag(
    `name: flip, ${buildEchoCall('tails')}`,
    'name: win, template: pass, depends: flip, when: "{{tasks.flip.outputs.result}} == heads"',
  );
  const heading = "win was skipped: when 'tails == heads' evaluated false";

  it('shows the unresolved condition and its variables', async () => {
    expect(getExplanationLines(await replaySimulation(main), 'win')).toEqual([
      heading,
      '  when: {{tasks.flip.outputs.result}} == heads',
      '  tasks.flip.outputs.result: "tails"',
    ]);
  });

  it('shows only the message when there is no history', async () => {
    expect(getExplanationLines({ workflow: (await replaySimulation(main)).workflow }, 'win')).toEqual([heading]);
  });

  it('shows the value that a global output had at evaluation time', async () => {
    const setterTemplate = `{name: sets, inputs: {parameters: [{name: text}]}, container: {image: i, args: ["out x={{inputs.parameters.text}}"]}, outputs: {parameters: [{name: x, globalName: x, valueFrom: {path: /x}}]}}`;
    const buildSetterStep = (name) => `[{name: ${name}, ${buildEchoCall(name).replace('echo', 'sets')}}]`;
    const steps = `steps: [${buildSetterStep('first')}, [{name: b, template: pass, when: "{{workflow.outputs.parameters.x}} == no"}], ${buildSetterStep('second')}]`;
    expect(
      getExplanationLines(await replaySimulation(steps, { spec: `templates: [${setterTemplate}]` }), 'b').at(-1),
    ).toBe('  workflow.outputs.parameters.x: "first"');
  });
});

describe('a waiting node', () => {
  const runningLines = ['is running', '    since: 2030-01-02T03:04:05Z', '    host: host'];

  it('names its dependency, even with no history', async () => {
    const { workflow } = await replaySimulation(
      buildDag('name: a, template: slow', 'name: b, template: pass, dependencies: [a]'),
      {
        seconds: 2,
      },
    );
    expect(getExplanationLines({ workflow }, 'b')).toEqual([
      'b is waiting for a',
      '  dependencies: a',
      '  a: Running',
      `  a ${runningLines[0]}`,
      ...runningLines.slice(1),
    ]);
  });

  it('lists the holder of its lock, in this workflow or another', async () => {
    const input = await replaySimulation(buildDag('name: a, template: locked', 'name: b, template: locked'), {
      seconds: 2,
    });
    expect(getExplanationLines(input).slice(0, 3)).toEqual([
      'the workflow is running',
      '  b is waiting for the lock team/Mutex/deploy',
      '    held by: a in team/wf',
    ]);
    const { status, metadata } = input.workflow;
    const workflow = { ...input.workflow, status: { ...status, synchronization: undefined } };
    const otherWorkflows = [{ metadata: { ...metadata, uid: 'other', namespace: 'rivals' }, status }];
    expect(getExplanationLines({ workflow, otherWorkflows }, 'b')[1]).toBe('  held by: a in rivals/wf');
  });

  it.each([
    ["the workflow's parallelism is 1", '', 'parallelism: 1'],
    ['the parallelism of wf is 1', 'parallelism: 1\n', '{}'],
  ])('lists the holder of the slot when %s', async (limit, templateFields, spec) => {
    const input = await replaySimulation(
      templateFields + buildDag('name: a, template: slow', 'name: b, template: slow'),
      {
        spec,
        seconds: 2,
      },
    );
    expect(getExplanationLines(input, 'b')).toEqual([`b is waiting for a slot: ${limit}`, '  held by: a']);
    expect(buildExplanation(input, 'b').node).toEqual({ name: 'wf.b' });
  });

  it('shows when its backoff ends, at an earlier frame', async () => {
    const { replayer } = await replaySimulation(buildDag('name: a, template: long-backoff'));
    const frameIndex = replayer.findFrameIndex(Date.parse('2030-01-02T03:05:00Z'));
    expect(getExplanationLines({ replayer, frameIndex, workflow: replayer.getWorkflow(frameIndex) }, 'a')[0]).toBe(
      'a is backing off until 2030-01-02T03:14:06Z before attempt 2',
    );
  });

  it('includes the message of the scheduler or a webhook', async () => {
    const interpretPod = (pod) => ({
      ...interpretPodArgs(pod),
      pendingMessage: 'Unschedulable: 0/3 nodes are available',
    });
    expect(
      getExplanationLines(
        await replaySimulation('container: {image: i}', { getPodResult: interpretPod, seconds: 2 }),
      )[1],
    ).toBe('  wf cannot start yet: Unschedulable: 0/3 nodes are available');
    const rejectRequest = () => ({ kind: 'later', message: 'the webhook is down' });
    expect(
      getExplanationLines(
        await replaySimulation('container: {image: i}', { handleRequest: rejectRequest, seconds: 0.5 }),
        'wf',
      ),
    ).toEqual([
      'wf cannot start yet: the webhook is down',
      '  failed requests: 1',
      '  next retry by: 2030-01-02T03:04:06Z',
    ]);
  });

  it('uses the status when the history is behind it', async () => {
    const { run: simulation, replayer } = await replaySimulation(
      buildDag('name: a, template: locked', 'name: b, template: locked'),
      { seconds: 2 },
    );
    const laterReplayer = new Replayer(buildSimulatedHistory(simulation.run(5)));
    expect(
      getExplanationLines({ replayer, workflow: laterReplayer.getWorkflow(laterReplayer.lastFrameIndex) }, 'b')[0],
    ).toBe('b is running');
  });

  it('reports a suspended node or workflow', async () => {
    expect(getExplanationLines(await replaySimulation(buildDag('name: a, template: gate')))[1]).toBe(
      '  a is waiting for `tiphys resume`',
    );
    expect(
      getExplanationLines(await replaySimulation('container: {image: i}', { spec: 'suspend: true' }))[0],
    ).toContain('the workflow is suspended');
  });
});

it('rejects an unknown or ambiguous node name', async () => {
  const innerTemplate = `{name: inner, ${buildDag('name: x, template: pass')}}`;
  const input = await replaySimulation(buildDag('name: a, template: inner', 'name: b, template: inner'), {
    spec: `templates: [${innerTemplate}]`,
  });
  expect(() => buildExplanation(input, 'x')).toThrow('"x" matches 2 nodes: a.x, b.x');
  expect(() => buildExplanation(input, '__proto__')).toThrow('wf has no node "__proto__"; it has wf, a, b');
  expect(getExplanationLines(input, 'b.x')).toEqual(['b.x succeeded']);
});
