// Tests the page's model and layout on recorded histories, without a browser.
import { expect, test } from 'vitest';
import { stripGeneration } from '../../src/api/node-names.ts';
import { isSuperseded } from '../../src/api/status/node-markers.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { computeLayout } from '../../src/web/page/graph/layout.ts';
import { buildTree } from '../../src/web/page/model/build-tree.ts';
import { listVisibleRows } from '../../src/web/page/model/expansion.ts';
import { buildFrame, mergeHistoryTimes } from '../../src/web/page/model/frame.ts';
import { computeCriticalPath, computeSpan } from '../../src/web/page/model/timing.ts';
import { createAxis } from '../../src/web/page/timeline/axis.ts';
import { recordCurrentState, recordHistory } from '../../src/web/server/recording.ts';
import { generateWorkflow } from '../engine/support/generate.ts';
import { Simulation, START_MS } from '../engine/support/simulator.ts';
import { buildTestWorkflow } from '../engine/support/templates.ts';
import { buildSimulatedHistory, replaySimulation } from '../replay/record-history.ts';

const INNER_TEMPLATE =
  '{name: inner, dag: {tasks: [{name: x, template: pass}, {name: z, template: locked, depends: x}]}}';
const NESTED_WORKFLOW = [
  `steps:
    - [{name: setup, template: flaky}]
    - [{name: build, template: inner}, {name: shard, template: locked, withItems: [a.b, c]}]
    - [{name: deploy, template: pass, hooks: {exit: {template: pass}}}]`,
  { spec: `{onExit: pass, templates: [${INNER_TEMPLATE}]}` },
] as const;

function buildView(replayer: Replayer) {
  const recording = recordHistory(replayer);
  const tree = buildTree(recording.nodes);
  return { recording, tree, frame: buildFrame(tree, recording, replayer.lastFrameIndex) };
}

/** `label<dependencies[members]` */
function formatTree({ members }) {
  const formatDependencies = ({ dependencies }) =>
    dependencies.length > 0
      ? `<${dependencies
          .map(({ label }) => label)
          .sort()
          .join('+')}`
      : '';
  return members
    .map((item) => item.label + formatDependencies(item) + (item.members.length > 0 ? `[${formatTree(item)}]` : ''))
    .join(' ');
}

function expectEveryFrameRecorded(replayer: Replayer) {
  const { recording, tree } = buildView(replayer);
  for (let eventIndex = 0; eventIndex <= replayer.lastFrameIndex; eventIndex++) {
    const { status } = replayer.getWorkflow(eventIndex);
    const frame = buildFrame(tree, recording, eventIndex);
    const renderedPhases = [...frame.states].flatMap(([{ node }, { phase }]) => (node ? [[node.name, phase]] : []));
    const nodes = Object.values(status.nodes ?? {}).filter((node) => node.type !== 'StepGroup' && !isSuperseded(node));
    expect(Object.fromEntries(renderedPhases)).toEqual(
      Object.fromEntries(nodes.map(({ name, phase }) => [stripGeneration(name), phase])),
    );
    expect(frame.workflow.phase).toBe(status.phase);
  }
}

test('steps nest their templates, loops, attempts and hooks, from both a history and the Workflow object', async () => {
  const { replayer, workflow } = await replaySimulation(...NESTED_WORKFLOW);
  const expectedTree =
    'wf[setup[setup(0) setup(1)<setup(0)] build<setup[x z<x] shard<setup[shard(0:a.b) shard(1:c)] ' +
    'deploy<build+shard deploy.onExit<deploy] onExit<wf';
  expect(formatTree(buildView(replayer).tree.root)).toBe(expectedTree);
  expect(formatTree(buildTree(recordCurrentState(workflow).nodes.reverse()).root)).toBe(expectedTree);
  expectEveryFrameRecorded(replayer);
});

test("a DAG's edges connect its tasks, regardless of their contents", async () => {
  const { replayer } = await replaySimulation(
    `dag:
      tasks:
        - {name: a, template: inner, withItems: [1]}
        - {name: b, template: flaky}
        - {name: c, template: set, depends: a && b}
        - {name: d, template: pass, depends: c}`,
    {
      spec: `{templates: [${INNER_TEMPLATE}, {name: set, containerSet: {containers: [{name: main, image: i}, {name: next, image: i, dependencies: [main]}]}}]}`,
    },
  );
  expect(formatTree(buildView(replayer).tree.root)).toBe(
    'wf[a[a(0:1)[x z<x]] b[b(0) b(1)<b(0)] c<a+b[main next<main] d<c]',
  );
});

test('a node that a rerun replaced is one box, with a state version for each execution', async () => {
  const workflow = buildTestWorkflow(
    'dag: {tasks: [{name: a, template: fail}, {name: b, template: pass, depends: a}, {name: c, template: slow}]}',
  );
  const firstSimulation = (await Simulation.start(workflow)).run(10);
  firstSimulation.editSpec({ repairs: [{ id: '1', action: 'retry', nodes: ['wf.a'] }] }).run();
  const reusedNode = firstSimulation.getNode('c');
  const secondSimulation = (
    await Simulation.start(workflow, {
      nowMs: firstSimulation.nowMs,
      previousStatus: { nodes: { [reusedNode.id]: reusedNode } },
    })
  ).run();
  const replayer = new Replayer(buildSimulatedHistory(firstSimulation, secondSimulation));
  const { recording, tree } = buildView(replayer);
  expect(formatTree(tree.root)).toBe('wf[a c b<a]');
  expect(
    recording.nodes.find(({ name }) => name === 'wf.a').versions.filter(([, state]) => state?.phase === 'Failed'),
  ).toHaveLength(3);
  expectEveryFrameRecorded(replayer);
});

test('time spent waiting for a lock, parallelism or a backoff is separate from running time', async () => {
  async function getSpanSeconds(label, ...workflow) {
    const { tree, frame } = buildView((await replaySimulation(...workflow)).replayer);
    const { readyMs, runningMs, endMs } = computeSpan(
      [...tree.byName.values()].find((item) => item.label === label),
      frame,
    );
    return [readyMs, runningMs, endMs].map((timeMs) => Math.round((timeMs - START_MS) / 1000));
  }
  expect(await getSpanSeconds('b', 'steps: [[{name: a, template: locked}, {name: b, template: locked}]]')).toEqual([
    0, 5, 10,
  ]);
  expect(
    await getSpanSeconds('a(1:2)', 'steps: [[{name: a, template: slow, withItems: [1, 2]}]]', {
      spec: '{parallelism: 1}',
    }),
  ).toEqual([0, 100, 200]);
  expect(await getSpanSeconds('a(1)', 'steps: [[{name: a, template: long-backoff}]]')).toEqual([1, 601, 602]);
});

test('the critical path follows the last-completed dependency of each step', async () => {
  const { tree, frame } = buildView((await replaySimulation(...NESTED_WORKFLOW)).replayer);
  const labels = [...computeCriticalPath(tree.root, frame)].map(({ label }) => label);
  expect(labels.sort()).toEqual(
    ['build', 'deploy', 'deploy.onExit', 'onExit', 'setup', 'setup(0)', 'setup(1)', 'wf', 'z', 'x'].sort(),
  );
});

test('the current state takes only times, and not phases, from a stale history', async () => {
  const main = 'steps: [[{name: a, template: slow}]]';
  const [staleResult, finalResult] = [await replaySimulation(main, { seconds: 5 }), await replaySimulation(main)];
  const { nodes } = mergeHistoryTimes(recordHistory(staleResult.replayer), recordCurrentState(finalResult.workflow));
  expect(nodes.find(({ label }) => label === 'a').versions).toMatchObject([
    [0, { phase: 'Succeeded', runningMs: START_MS + 1, endMs: START_MS + 100_000 }],
  ]);
});

test.each([
  ['nested steps', NESTED_WORKFLOW, 9],
  [
    'an edge that crosses a row',
    [
      'dag: {tasks: [{name: a, template: pass}, {name: b, template: pass, depends: a}, {name: c, template: pass, depends: a && b}]}',
    ],
    3,
  ],
  [
    'a wide row',
    [`dag: {tasks: [${Array.from({ length: 40 }, (_, index) => `{name: t${index}, template: pass}`)}]}`],
    12,
  ],
  [
    'a long chain',
    [`steps: [${Array.from({ length: 200 }, (_, index) => `[{name: t${index}, template: pass}]`)}]`],
    200,
  ],
])('in the expanded graph of %s no card overlaps another card or an edge', async (_, workflow, expectedCount) => {
  const { tree } = buildView((await replaySimulation(...workflow)).replayer);
  const { boxes, edges, width } = computeLayout(tree.root, {
    expanded: new Set(tree.byName.keys()),
    getPriority: () => 0,
  });
  const cards = boxes.filter(({ isExpanded }) => !isExpanded);
  const findOverlaps = ({ x, y, width = 0, height = 0 }) =>
    cards.filter(
      (card) => card.x < x + width && x < card.x + card.width && card.y < y + height && y < card.y + card.height,
    );
  const midpoints = edges.flatMap(({ points }) =>
    points.slice(1).map(({ x, y }, index) => ({ x: (x + points[index].x) / 2, y: (y + points[index].y) / 2 })),
  );
  expect(cards).toHaveLength(expectedCount);
  expect(cards.filter((card) => findOverlaps(card).length !== 1)).toEqual([]);
  expect(midpoints.flatMap(findOverlaps)).toEqual([]);
  expect(midpoints.filter(({ x }) => x < 0 || x > width)).toEqual([]);
});

test('in generated workflows every node appears once, after its dependencies, with the correct phases', async () => {
  for (let seed = 1; seed <= 25; seed++) {
    const replayer = new Replayer(buildSimulatedHistory((await Simulation.start(generateWorkflow(seed))).run()));
    const { tree } = buildView(replayer);
    const expandedNames = new Set(tree.byName.keys());
    const items = listVisibleRows(tree.root, expandedNames).map(({ item }) => item);
    expect(items.map(({ name }) => name).sort(), `seed ${seed}`).toEqual([...expandedNames].sort());
    const precedesDependency = (item, index) =>
      item.dependencies.some((dependency) => !items.slice(0, index).includes(dependency));
    expect(
      items.filter(precedesDependency).map(({ name }) => name),
      `seed ${seed}`,
    ).toEqual([]);
    const { boxes, edges } = computeLayout(tree.root, { expanded: expandedNames, getPriority: () => 0 });
    expect(
      boxes.every(({ x, y }) => x >= 0 && y >= 0) && edges.every(({ points }) => points.length > 1),
      `seed ${seed}`,
    ).toBe(true);
    expectEveryFrameRecorded(replayer);
  }
});

test('the axis has a few round ticks, for durations from zero to months', () => {
  expect(createAxis(0, 0, 5).ticksMs).toEqual([0]);
  expect(createAxis(500, 100_500, 5).ticksMs).toEqual([0, 30_000, 60_000, 90_000]);
  expect(createAxis(0, 90 * 86_400_000, 5).ticksMs).toHaveLength(6);
  expect(createAxis(500, 1500, 5).getOffset(750)).toBe('25%');
});
