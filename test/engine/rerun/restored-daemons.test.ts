// A workflow that restarts from its status after a daemon has become ready.
import { expect, it } from 'vitest';
import { cloneJson, Simulation, simulateWorkflow } from '../support/simulator.ts';

const STEPS = 'steps: [[{name: server, template: server}], [{name: client, template: client}]]';
const DAG = 'dag: {tasks: [{name: server, template: server}, {name: client, template: client, depends: server}]}';

const buildSpec = (main: string): string => `
  entrypoint: main
  templates:
  - {name: main, ${main}}
  - {name: server, daemon: true, container: {image: i, command: [c]}}
  - {name: client, container: {image: i, command: [c], args: [sleep 60]}}`;

it.for([
  ['steps, where the status shows it running', STEPS, {}],
  ['a DAG, where the status shows it running', DAG, {}],
  ['steps, where the status shows it completed', STEPS, { phase: 'Error', daemoned: undefined }],
])('awaits the running client of a lost daemon in %s', async ([, main, serverFields]) => {
  const originalSimulation = (await Simulation.start(buildSpec(main))).run(5);
  Object.assign(originalSimulation.getNode('server'), serverFields);
  const existingPods = new Map(originalSimulation.livePods);
  existingPods.delete(originalSimulation.getNode('server').id);
  const restartedSimulation = await simulateWorkflow(buildSpec(main), {
    previousStatus: { nodes: cloneJson(originalSimulation.status.nodes) },
    existingPods,
  });
  expect(restartedSimulation.phases).toMatchObject({ server: 'Error', client: 'Succeeded' });
  expect([restartedSimulation.status.phase, restartedSimulation.launchedPods]).toEqual([
    main === DAG ? 'Succeeded' : 'Failed',
    [],
  ]);
});
