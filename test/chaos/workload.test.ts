import { expect, it } from 'vitest';
import { createRandom } from '../engine/support/generate.ts';
import { Simulation, simulateWorkflow } from '../engine/support/simulator.ts';
import { computeExpectedResult, generateMixedWorkflow, summarizeResult } from './workload.ts';

it('produces the same inputs, outputs and phases with any delays, and after a restart from any status', async () => {
  for (let index = 0; index < 100; index++) {
    const { nextInt } = createRandom(index);
    const { result } = await computeExpectedResult(generateMixedWorkflow(1, index));
    const delayedSimulation = await Simulation.start(generateMixedWorkflow(1, index), {
      getDelayMs: () => nextInt(3000),
    });
    while (!delayedSimulation.run(1 + nextInt(6)).finished) {
      const previousStatus = structuredClone(delayedSimulation.status);
      const restartedSimulation = await simulateWorkflow(generateMixedWorkflow(1, index), {
        previousStatus,
        existingPods: new Map(delayedSimulation.livePods),
      });
      expect(summarizeResult(restartedSimulation.status), `workflow ${index}, restarted`).toEqual(result);
    }
    expect(summarizeResult(delayedSimulation.status), `workflow ${index}, delayed`).toEqual(result);
  }
});
