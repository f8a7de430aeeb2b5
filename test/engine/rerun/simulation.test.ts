// Retries and skips failed nodes of generated workflows at random times, with the simulator's usual faults.
import { describe, expect, it } from 'vitest';
import { stripGeneration } from '../../../src/api/node-names.ts';
import { isSuperseded } from '../../../src/api/status/node-markers.ts';
import { isFailurePhase } from '../../../src/api/status/node-phase.ts';
import { createRandom, generateWorkflow } from '../support/generate.ts';
import {
  createFaultOptions,
  expectAccurateProgress,
  expectCleanCompletion,
  findViolations,
  SEEDS,
  SIMULATION_COUNT,
} from '../support/invariants.ts';
import { cloneJson, interpretPodArgs, Simulation } from '../support/simulator.ts';

const MAX_REQUEST_COUNT = 8;

/** The second execution of a node succeeds. */
function interpretPod(pod) {
  return interpretPodArgs(/~\d+$/.test(pod.nodeName) ? { ...pod, template: { ...pod.template, container: {} } } : pod);
}

/** Adds a long parallel step that keeps the workflow running, so that whole failed subtrees are rerun. */
function buildWorkflow(seed) {
  const workflow = generateWorkflow(seed);
  const { spec } = workflow;
  if (seed % 3 === 0) return workflow;
  const tasks = [
    { name: 'generated', template: spec.entrypoint },
    { name: 'next', template: 'pass', depends: 'generated' },
    { name: 'wait', template: 'long' },
  ];
  spec.templates.push({ name: 'long', suspend: { duration: '40' } }, { name: 'outer', dag: { tasks } });
  return { ...workflow, spec: { ...spec, entrypoint: 'outer' } };
}

async function simulateWithReruns(seed, options, maxRequestCount = MAX_REQUEST_COUNT) {
  const { nextInt, pickOne, nextBoolean } = createRandom(seed * 13);
  const simulation = await Simulation.start(buildWorkflow(seed), {
    ...createFaultOptions(seed),
    getPodResult: interpretPod,
    ...options,
  });
  const resultGetters = [];
  for (
    let iteration = 0;
    iteration < 40 && resultGetters.length < maxRequestCount && !simulation.run(nextInt(4)).finished;
    iteration++
  ) {
    const failedNodes = Object.values(simulation.status.nodes).filter(
      (node) => isFailurePhase(node.phase) && !isSuperseded(node),
    );
    if (failedNodes.length === 0) continue;
    const isSuspended = nextBoolean(0.1);
    if (isSuspended) simulation.editSpec({ suspend: true }).run(2);
    if (simulation.finished) break;
    const { name, type } = pickOne(...failedNodes);
    resultGetters.push(
      simulation.requestRerun(
        type !== 'TaskGroup' && type !== 'StepGroup' && nextBoolean(0.3) ? 'skip' : 'retry',
        name,
        {},
      ),
    );
    if (isSuspended && !simulation.finished) simulation.editSpec({ suspend: false });
  }
  return { simulation, resultGetters };
}

/** Excludes daemons and hooks, which rerun with their owners, and the descendants of skipped groups. */
function findRepeatedSuccesses(simulation) {
  const nodes = Object.values(simulation.status.nodes);
  const skippedNames = (simulation.controls.repairs ?? []).flatMap(({ action, nodes }) =>
    action === 'skip' ? nodes.map(stripGeneration) : [],
  );
  return nodes
    .filter((node) => node.type === 'Pod' && node.phase === 'Succeeded' && isSuperseded(node) && !node.podIP)
    .map(({ name }) => name)
    .filter((name) => !/\.(onExit|hooks)/.test(name) && !skippedNames.some((group) => name.startsWith(group)));
}

describe('generated workflows with rerun requests while running', { timeout: 60_000 + SIMULATION_COUNT * 1000 }, () => {
  it('respond to every request, keep succeeded steps, never change a completed node, and complete cleanly', async () => {
    const resultKinds = new Set();
    for (const seed of SEEDS) {
      const { simulation, resultGetters } = await simulateWithReruns(seed, {
        onTransition: (simulation, previousNodes) =>
          expect(findViolations(simulation, previousNodes), `seed ${seed}`).toEqual([]),
      });
      expectCleanCompletion(simulation.run(), seed);
      expectAccurateProgress(simulation, seed);
      expect(findRepeatedSuccesses(simulation), `seed ${seed}`).toEqual([]);
      for (const getResult of resultGetters) resultKinds.add(getResult()?.split(':')[0]);
    }
    expect([...resultKinds].sort()).toEqual(['applied', 'refused']);
  });

  it('produce the same status when the state is serialized after every transition', async () => {
    for (const seed of SEEDS.slice(0, SIMULATION_COUNT / 5)) {
      const baselineResult = await simulateWithReruns(seed);
      const restoredResult = await simulateWithReruns(seed, {
        onTransition: (simulation) => {
          simulation.state = cloneJson(simulation.state);
        },
      });
      expect(restoredResult.simulation.run().status, `seed ${seed}`).toEqual(baselineResult.simulation.run().status);
    }
  });

  it('restart from their status after a request, without reapplying it or repeating a pod', async () => {
    for (const seed of SEEDS) {
      const { simulation: firstSimulation } = await simulateWithReruns(seed, {}, 1 + (seed % 3));
      if (firstSimulation.run(seed % 2).finished) continue;
      const workflow = buildWorkflow(seed);
      const secondSimulation = await Simulation.start(
        { ...workflow, metadata: { ...workflow.metadata, annotations: firstSimulation.metadata.annotations } },
        {
          ...createFaultOptions(seed),
          getPodResult: interpretPod,
          nowMs: firstSimulation.nowMs,
          previousStatus: cloneJson(firstSimulation.status),
          existingPods: firstSimulation.livePods,
          repairs: firstSimulation.controls.repairs,
        },
      );
      secondSimulation.launchedPods.push(...firstSimulation.launchedPods);
      expectCleanCompletion(secondSimulation.run(), seed);
      expect(secondSimulation.state.repairs.answers, `seed ${seed}`).toMatchObject(
        firstSimulation.state.repairs.answers,
      );
    }
  });
});
