// A workflow that restarts from its status while it holds or awaits locks.
import { expect, it } from 'vitest';
import { cloneJson, Simulation, simulateWorkflow } from '../support/simulator.ts';

const SPEC = `
entrypoint: main
synchronization: {mutexes: [{name: outer}]}
templates:
  - {name: main, steps: [[{name: gate, template: gate}]]}
  - {name: gate, synchronization: {mutexes: [{name: inner}]}, suspend: {}}
`;

it('applies a resume that arrives before the scheduler has reached the Suspend node', async () => {
  const { status } = await simulateWorkflow(SPEC);
  const restartedSimulation = await Simulation.start(SPEC, { previousStatus: cloneJson(status) });
  expect(restartedSimulation.status.phase).toBe('Pending');
  restartedSimulation.editNode('gate', { phase: 'Succeeded' }).run();
  expect(restartedSimulation.status.phase).toBe('Succeeded');
});

it.for([false, true])('lists its held locks without interruption, with spec.suspend %s', async (isSuspended) => {
  const originalSimulation = await simulateWorkflow(SPEC);
  const inheritedLocks = {
    '.': ['mutex team/Mutex/outer'],
    [originalSimulation.getNode('gate').id]: ['mutex team/Mutex/inner'],
  };
  const options = { previousStatus: cloneJson(originalSimulation.status), inheritedLocks };
  const restartedSimulation = await Simulation.start(`${SPEC}suspend: ${isSuspended}`, options);
  expect(restartedSimulation.status).toMatchObject({
    phase: 'Running',
    synchronization: originalSimulation.status.synchronization,
  });
  restartedSimulation.editSpec({ suspend: false }).editNode('gate', { phase: 'Succeeded' }).run();
  expect(restartedSimulation.status).toMatchObject({ phase: 'Succeeded', synchronization: null });
});
