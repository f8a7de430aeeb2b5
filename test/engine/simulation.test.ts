// Generated workflows under delayed, reordered and duplicated events.
import { describe, expect, it } from 'vitest';
import { createRandom, generateWorkflow } from './support/generate.ts';
import {
  createFaultOptions,
  expectAccurateProgress,
  expectCleanCompletion,
  findViolations,
  SEEDS,
  SIMULATION_COUNT,
} from './support/invariants.ts';
import { cloneJson, Simulation } from './support/simulator.ts';

/** For some seeds, a client suspends, stops or terminates the workflow. */
async function runGeneratedWorkflow(seed, options) {
  const { nextInt, pickOne } = createRandom(seed * 17);
  const simulation = await Simulation.start(generateWorkflow(seed), { ...createFaultOptions(seed), ...options });
  const edit = pickOne({}, {}, {}, { shutdown: 'Stop' }, { shutdown: 'Terminate' }, { suspend: true });
  if (!simulation.run(nextInt(15)).finished) simulation.editSpec(edit);
  if (!simulation.run(5).finished) simulation.editSpec({ suspend: false });
  return simulation.run();
}

describe('generated workflows', { timeout: 60_000 + SIMULATION_COUNT * 1000 }, () => {
  it('complete every node, never change a completed node, and respect their limits', async () => {
    const phases = new Set();
    for (const seed of SEEDS) {
      const simulation = await runGeneratedWorkflow(seed, {
        onTransition: (liveSimulation, previousNodes) =>
          expect(findViolations(liveSimulation, previousNodes), `seed ${seed}`).toEqual([]),
      });
      expectCleanCompletion(simulation, seed);
      expectAccurateProgress(simulation, seed);
      phases.add(simulation.status.phase);
    }
    expect([...phases].sort()).toEqual(['Error', 'Failed', 'Succeeded']);
  });

  it('produce the same result when the state is serialized after every transition', async () => {
    for (const seed of SEEDS.slice(0, SIMULATION_COUNT / 3)) {
      const baseline = await runGeneratedWorkflow(seed);
      const restoredSimulation = await runGeneratedWorkflow(seed, {
        onTransition: (liveSimulation) => {
          liveSimulation.state = cloneJson(liveSimulation.state);
        },
      });
      expect(restoredSimulation.status, `seed ${seed}`).toEqual(baseline.status);
      expect(restoredSimulation.launchedPods, `seed ${seed}`).toEqual(baseline.launchedPods);
    }
  });

  it('publish updates that add up to the snapshot', async () => {
    for (const seed of SEEDS.slice(0, SIMULATION_COUNT / 3)) {
      const simulation = await runGeneratedWorkflow(seed);
      const { nodes, edges } = cloneJson(simulation.snapshot.update);
      const publishedNodes = Object.values(simulation.status.nodes);
      expect(Object.fromEntries(nodes.map((node) => [node.id, node]))).toEqual(
        Object.fromEntries(publishedNodes.map(({ children, ...node }) => [node.id, node])),
      );
      expect(edges.map(String).sort()).toEqual(
        publishedNodes.flatMap(({ id, children = [] }) => children.map((child) => `${id},${child}`)).sort(),
      );
    }
  });

  it('restart from their status alone, without running a pod again', async () => {
    for (const seed of SEEDS) {
      const originalSimulation = (await Simulation.start(generateWorkflow(seed), createFaultOptions(seed))).run(
        createRandom(seed).nextInt(25),
      );
      if (originalSimulation.finished) continue;
      const restartedSimulation = await Simulation.start(generateWorkflow(seed), {
        ...createFaultOptions(seed),
        nowMs: originalSimulation.nowMs,
        previousStatus: cloneJson(originalSimulation.status),
        existingPods: originalSimulation.livePods,
        onTransition: (liveSimulation, previousNodes) =>
          expect(
            findViolations(liveSimulation, previousNodes).filter((violation) => /changed|awaits/.test(violation)),
            `seed ${seed}`,
          ).toEqual([]),
      });
      restartedSimulation.launchedPods.push(...originalSimulation.launchedPods);
      expectCleanCompletion(restartedSimulation.run(), seed);
    }
  });
});
