// `tiphys replay --eval`, `tiphys replay --with` and `tiphys diff`.
import { describe, expect, it } from 'vitest';
import { compareWorkflows } from '../../src/replay/comparison.ts';
import { findFirstDivergences } from '../../src/replay/divergence.ts';
import { evaluateAtFrame } from '../../src/replay/evaluate.ts';
import { diffJson } from '../../src/replay/json-diff.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { interpretPodArgs, simulateWorkflow } from '../engine/support/simulator.ts';
import { buildTestWorkflow } from '../engine/support/templates.ts';
import { buildSimulatedHistory, replaySimulation } from './record-history.ts';

const MAIN = `
dag:
  tasks:
  - {name: flip, template: echo, arguments: {parameters: [{name: text, value: tails}]}}
  - {name: win, template: pass, depends: flip, when: "{{tasks.flip.outputs.result}} == heads"}
  - {name: each, template: echo, depends: flip, withItems: [x], arguments: {parameters: [{name: text, value: "{{item}}!"}]}}
`;
const recordedWorkflow = await replaySimulation(MAIN);

describe('evaluateAtFrame', () => {
  const { replayer } = recordedWorkflow;

  it.each([
    ['win', 'upper(tasks.flip.outputs.result)', 'TAILS'],
    ['each(0:x)', '{{item}} became {{inputs.parameters.text}}', 'x became x!'],
    ['wf', '[tasks.win.status, workflow.name]', '["Skipped","wf"]'],
  ])('resolves variables in the scope of %s', (node, expression, value) =>
    expect(evaluateAtFrame(replayer, replayer.lastFrameIndex, node, expression)).toBe(value),
  );

  it('does not resolve values from later frames', () => {
    expect(evaluateAtFrame(replayer, 2, 'wf', 'tasks.flip.status')).toBe('Running');
    expect(() => evaluateAtFrame(replayer, 2, 'wf', 'tasks.flip.outputs.result')).toThrow('tasks.flip.outputs.result');
  });
});

describe('findFirstDivergences', () => {
  const findDivergences = (main, spec?) =>
    findFirstDivergences(recordedWorkflow.replayer, { spec: buildTestWorkflow(main, spec).spec, stored: {} });

  it('returns nothing when the new spec changes no decision', () => {
    expect(findDivergences(MAIN, 'templates: [{name: unused, suspend: {}}]')).toEqual([]);
  });

  it('reports a changed condition', () => {
    expect(findDivergences(MAIN.replace('== heads', '== tails'))).toMatchObject([
      { node: 'wf.win', recorded: [{ action: 'Skipped' }], now: [{ action: 'create pod' }] },
    ]);
  });

  it('reports the changed fields of the first pod that differs', () => {
    const [{ moment: frameIndex, node, changes }] = findDivergences(MAIN.replace('value: tails', 'value: heads'));
    expect([frameIndex, node]).toEqual([0, 'wf.flip']);
    expect(changes).toContainEqual({ path: 'inputs.parameters.text.value', before: 'tails', after: 'heads' });
  });
});

describe('compareWorkflows', () => {
  async function recordWorkflow(name, main, options?) {
    const replayer = new Replayer(
      buildSimulatedHistory(
        await simulateWorkflow({ ...buildTestWorkflow(main), metadata: { name, uid: `${name}-uid` } }, options),
      ),
    );
    return { replayer, workflow: replayer.getWorkflow(replayer.lastFrameIndex) };
  }

  it('ignores the name, UID and pod names of each workflow', async () => {
    const main = 'container: {image: i, args: ["{{workflow.name}}/{{pod.name}}/{{workflow.uid}}"]}';
    expect(compareWorkflows(await recordWorkflow('monday', main), await recordWorkflow('tuesday', main))).toEqual({
      differences: [],
      durations: [],
    });
  });

  it('reports a changed input, and the resulting outputs, phases and durations', async () => {
    const interpretPod = (pod) => ({
      ...interpretPodArgs(pod),
      afterMs: pod.nodeName.endsWith('flip') ? 60_000 : 1000,
    });
    const workflows = [
      recordedWorkflow,
      await recordWorkflow('other', MAIN.replace('value: tails', 'value: heads'), { getPodResult: interpretPod }),
    ] as const;
    const { differences, durations } = compareWorkflows(...workflows);
    expect(differences.map(({ node, changes }) => [node, changes.map(({ path }) => path)])).toEqual([
      ['flip', ['inputs.parameters.text', 'args', 'outputs.parameters.echoed', 'outputs.result']],
      ['win', ['phase', 'message']],
    ]);
    expect(durations).toEqual([{ seconds: [2, 61] }, { node: 'flip', seconds: [1, 60] }]);
  });

  it('reports a changed image, with or without histories', async () => {
    const [left, right] = [
      await recordWorkflow('monday', 'container: {image: "i:1"}'),
      await recordWorkflow('tuesday', 'container: {image: "i:2"}'),
    ];
    const expected = [{ node: '(entrypoint)', changes: [{ path: 'image', before: 'i:1', after: 'i:2' }] }];
    expect(compareWorkflows(left, right).differences).toEqual(expected);
    expect(compareWorkflows(left, { workflow: right.workflow }).differences).toEqual(expected);
  });
});

it('compares named items by name, including __proto__, and reports an added empty map', () => {
  const buildNamedItems = (...names) => names.map((name) => ({ name, value: name }));
  expect(diffJson(buildNamedItems('a', 'b'), buildNamedItems('b', '__proto__', 'a'))).toEqual([
    { path: '__proto__.value', after: '__proto__' },
  ]);
  expect(diffJson({}, { emptyDir: {} })).toEqual([{ path: 'emptyDir', after: {} }]);
});
