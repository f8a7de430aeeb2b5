// Builds histories with the engine's simulator, so that tests need no Temporal server.
import { buildHistory, parseHistory } from '../../src/replay/history.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { Simulation } from '../engine/support/simulator.ts';
import { buildTestWorkflow } from '../engine/support/templates.ts';

/** Round-trips the history through JSON. Each of `simulations` after the first is a retry of the previous one. */
export function buildSimulatedHistory(...simulations: Simulation[]) {
  const { workflow, spec } = simulations.at(-1).recording.start;
  const object = {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Workflow',
    metadata: workflow,
    spec: { ...spec, ...simulations.at(-1).controls },
  };
  const segments = simulations.map(({ recording }, index) => ({ id: `run-${index}`, ...recording }));
  return parseHistory(JSON.stringify(buildHistory(object, segments)), 'the recording');
}

/** Simulates a workflow named `wf` for `seconds`, or to completion. */
export async function replaySimulation(main: string, { spec = '{}', seconds = Infinity, ...options } = {}) {
  const simulation = (await Simulation.start(buildTestWorkflow(main, spec), options)).run(seconds);
  const replayer = new Replayer(buildSimulatedHistory(simulation));
  return { run: simulation, replayer, workflow: replayer.getWorkflow(replayer.lastFrameIndex) };
}
