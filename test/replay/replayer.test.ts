import { describe, expect, it } from 'vitest';
import type { NodeStatus } from '../../src/api/index.ts';
import { applyMergePatch } from '../../src/api/json/merge-patch.ts';
import { isSuperseded } from '../../src/api/status/node-markers.ts';
import { buildSnapshot } from '../../src/engine/index.ts';
import { iterateDecisions } from '../../src/replay/decisions.ts';
import { buildExplanation } from '../../src/replay/explain.ts';
import { resolveFrameIndex } from '../../src/replay/frame-selector.ts';
import { parseHistory } from '../../src/replay/history.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { createRandom, generateWorkflow } from '../engine/support/generate.ts';
import { Simulation } from '../engine/support/simulator.ts';
import { buildTestWorkflow } from '../engine/support/templates.ts';
import { buildSimulatedHistory, replaySimulation } from './record-history.ts';

const cloneJson = (value) => JSON.parse(JSON.stringify(value));
const toStoredStatus = ({ nodes, ...status }) =>
  cloneJson({ ...applyMergePatch({}, status), nodes: Object.keys(nodes).length > 0 ? nodes : undefined });
const TWO_STEPS = 'steps: [[{name: a, template: pass}], [{name: b, template: fail}]]';

function expectEveryNodeExplained(replayer: Replayer, frameIndex: number) {
  const workflow = replayer.getWorkflow(frameIndex);
  const nodes = Object.values(workflow.status.nodes ?? {}).filter((node) => !isSuperseded(node));
  for (const node of [undefined, ...nodes.slice(0, 30).map(({ id }) => id)]) {
    for (const input of [{ workflow }, { workflow, replayer, frameIndex }])
      expect(JSON.stringify(buildExplanation(input, node))).not.toMatch(/undefined|NaN/);
  }
}

describe('generated workflows', () => {
  const seeds = Array.from({ length: Number(process.env.SIMULATION_RUNS ?? 25) }, (_, index) => index + 1);

  it.each(seeds)('yield the status and the state of every frame, in any order (seed %i)', async (seed) => {
    const { nextInt, nextBoolean } = createRandom(seed);
    const observedFrames = [];
    const recordFrame = (simulation) =>
      observedFrames.push({ status: toStoredStatus(simulation.status), snapshot: cloneJson(simulation.snapshot) });
    const sampleDelayMs = () => (nextBoolean(0.3) ? nextInt(4000) : 0);
    const simulation = (
      await Simulation.start(generateWorkflow(seed), { onTransition: recordFrame, getDelayMs: sampleDelayMs })
    ).run(nextInt(15));
    if (!simulation.finished && nextBoolean(0.3)) simulation.editSpec({ shutdown: 'Stop' });
    const replayer = new Replayer(buildSimulatedHistory(simulation.run()));

    expect(replayer.frames).toHaveLength(observedFrames.length);
    for (const frameIndex of [
      replayer.lastFrameIndex,
      0,
      ...Array.from({ length: 6 }, () => nextInt(observedFrames.length)),
    ]) {
      const workflow = replayer.getWorkflow(frameIndex);
      expect(cloneJson(workflow.status)).toEqual(observedFrames[frameIndex].status);
      expect(cloneJson(buildSnapshot(replayer.getState(frameIndex)))).toEqual(observedFrames[frameIndex].snapshot);
      expectEveryNodeExplained(replayer, frameIndex);
    }
  });

  it.each(seeds.slice(0, seeds.length / 2))(
    'can be explained from a checkpoint, and after a rerun (seed %i)',
    async (seed) => {
      const { nextInt } = createRandom(seed);
      const simulation = (await Simulation.start(generateWorkflow(seed))).run(nextInt(4));
      const [state, batchCount, atMs] = [
        cloneJson(simulation.state),
        simulation.recording.batches.length,
        simulation.nowMs,
      ];
      const findFailedStep = () =>
        Object.values<NodeStatus>(simulation.status.nodes).find(
          ({ type, phase }) => type === 'Pod' && phase === 'Failed',
        );
      for (let seconds = 0; seconds < 30 && !findFailedStep(); seconds++) simulation.run(1);
      if (findFailedStep() && !simulation.finished)
        simulation.editSpec({ repairs: [{ id: 'r', action: 'retry', nodes: [findFailedStep().name] }] });
      const fullHistory = buildSimulatedHistory(simulation.run());
      const truncatedHistory = {
        ...fullHistory,
        segments: [{ id: 'later', atMs, state, batches: simulation.recording.batches.slice(batchCount) }],
      };
      for (const replayer of [new Replayer(fullHistory), new Replayer(truncatedHistory)]) {
        expect(cloneJson(replayer.getWorkflow(replayer.lastFrameIndex).status)).toEqual(
          toStoredStatus(simulation.status),
        );
        for (const frameIndex of [nextInt(replayer.lastFrameIndex + 1), replayer.lastFrameIndex])
          expectEveryNodeExplained(replayer, frameIndex);
      }
    },
  );
});

it('lists decisions in causal order', async () => {
  const { replayer } = await replaySimulation(TWO_STEPS);
  const descriptions = [...iterateDecisions(replayer)].flat().map(({ node, action }) => `${node ?? '-'} ${action}`);
  expect(descriptions).toEqual([
    '- Running',
    'wf Running',
    'wf[0].a create pod',
    'wf[0].a Running',
    'wf[0].a Succeeded',
    'wf[1].b create pod',
    'wf[1].b Running',
    'wf[1].b Failed',
    'wf Failed',
    '- Failed',
  ]);
});

it('replays a retry as a second segment, and explains why a reused node was skipped', async () => {
  const main = `steps: [[{name: a, template: pass, when: "{{workflow.name}} == other"}], [{name: b, template: fail}]]`;
  const { run: firstSimulation } = await replaySimulation(main);
  const reusedNodes = Object.values(firstSimulation.status.nodes).filter(({ phase }) => phase !== 'Failed');
  const nodes = Object.fromEntries(reusedNodes.map((node) => [node.id, { ...node, children: undefined }]));
  const options = { previousStatus: { nodes }, nowMs: firstSimulation.nowMs + 5000 };
  const secondSimulation = (await Simulation.start(buildTestWorkflow(main.replace('fail', 'pass')), options)).run();
  const replayer = new Replayer(buildSimulatedHistory(firstSimulation, secondSimulation));
  const workflow = replayer.getWorkflow(replayer.lastFrameIndex);

  expect(replayer.getWorkflow(firstSimulation.recording.batches.length).status.phase).toBe('Failed');
  expect(workflow.status.phase).toBe('Succeeded');
  expect([...iterateDecisions(replayer)].flat().filter(({ action }) => action === 'retry')).toHaveLength(1);
  expect(buildExplanation({ workflow, replayer }, 'a').facts).toContainEqual({ label: 'workflow.name', value: '"wf"' });
  expect(replayer.warnings).toEqual([]);
});

it('starts from a checkpoint with a warning when the start is missing', async () => {
  const simulation = (await Simulation.start(buildTestWorkflow(TWO_STEPS))).run(1.5);
  const [state, batchCount, atMs] = [
    cloneJson(simulation.state),
    simulation.recording.batches.length,
    simulation.nowMs,
  ];
  const history = buildSimulatedHistory(simulation.run());
  history.segments = [{ id: 'later', atMs, state, batches: simulation.recording.batches.slice(batchCount) }];
  const replayer = new Replayer(history);
  expect(cloneJson(replayer.getWorkflow(replayer.lastFrameIndex).status)).toEqual(toStoredStatus(simulation.status));
  expect(replayer.warnings).toEqual([expect.stringContaining('does not have the events before 2030-01-02T03:04:06Z')]);
});

it('warns of the first event whose digest differs from the recorded one', async () => {
  const history = buildSimulatedHistory((await replaySimulation(TWO_STEPS)).run);
  history.segments[0].batches[2].decisions = 1;
  expect(new Replayer(history).warnings).toEqual([expect.stringContaining('From event 3 on')]);
});

it('warns that random values differ when the seed is redacted', async () => {
  const history = buildSimulatedHistory(
    (await replaySimulation('container: {image: i, args: ["{{= sprig.randAlpha(5) }}"]}')).run,
  );
  Object.assign(history.segments[0], { start: { ...(history.segments[0] as { start }).start, seed: '' } });
  expect(new Replayer(history).warnings).toEqual([expect.stringContaining('Random values differ')]);
});

describe('resolveFrameIndex', async () => {
  const { replayer } = await replaySimulation(TWO_STEPS);
  const getFirstStepPhase = (text) =>
    Object.values(replayer.getWorkflow(resolveFrameIndex(replayer, text)).status.nodes).find(
      (node) => node.displayName === 'a',
    ).phase;

  it.each([
    ['0', 'Pending'],
    ['500ms', 'Running'],
    ['+1s', 'Succeeded'],
    ['2030-01-02T03:04:05.500Z', 'Running'],
    ['2030-01-02T04:04:06+01:00', 'Succeeded'],
  ])('resolves %s', (text, phase) => expect(getFirstStepPhase(text)).toBe(phase));

  it.each([
    ['99', 'there is no event 99'],
    ['noon', 'is not an event number'],
    ['2030-01-02T03:04:06', 'is not an event number'],
    ['2029-01-01T00:00:00Z', 'before the history begins'],
  ])('rejects %s', (text, message) => expect(() => resolveFrameIndex(replayer, text)).toThrow(message));
});

describe('an invalid history file', async () => {
  const history = buildSimulatedHistory((await replaySimulation(TWO_STEPS)).run);
  const text = JSON.stringify(history);
  const serializeWithSegment = (fields) =>
    JSON.stringify({ ...history, segments: [{ ...history.segments[0], ...fields }] });

  it.each([
    ['', 'run.json is empty'],
    [text.slice(0, 500), 'run.json is truncated'],
    [JSON.stringify(history, null, 2).slice(0, 500), 'run.json is truncated'],
    ['kind: Workflow', 'run.json is not a history file'],
    ['{"events": []}', 'run.json is not a history file'],
    ['null', 'run.json is not a history file'],
    [JSON.stringify({ ...history, version: 2 }), 'run.json is from a newer Tiphys'],
    [
      serializeWithSegment({ batches: [{ atMs: 'noon', events: [] }] }),
      'run.json is corrupt at segments.0.batches.0.atMs',
    ],
    [serializeWithSegment({ start: undefined }), 'run.json is corrupt at segments.0.start'],
    [serializeWithSegment({ start: undefined, state: { format: -1, nodes: {} } }), 'has state format -1'],
    [
      serializeWithSegment({ batches: [{ atMs: 1, events: [{ kind: 'controls' }] }] }),
      'the history is corrupt at event 1',
    ],
  ])('is rejected with the cause (%#)', (content, message) => {
    expect(() => new Replayer(parseHistory(content, 'run.json'))).toThrow(message);
  });
});

it('warns when the last events of a completed workflow are missing', async () => {
  const history = buildSimulatedHistory((await replaySimulation(TWO_STEPS)).run);
  history.workflow.metadata.labels = { 'workflows.argoproj.io/completed': 'true' };
  expect(new Replayer(history).warnings).toEqual([]);
  history.segments[0].batches.pop();
  expect(new Replayer(history).warnings).toEqual([expect.stringContaining('its last events are missing')]);
});
