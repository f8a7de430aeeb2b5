// The invariants of every simulation, and the faults to inject. SIMULATION_RUNS=5000 tests more seeds.
import { expect } from 'vitest';
import { isSuperseded } from '../../../src/api/status/node-markers.ts';
import { isTerminalPhase } from '../../../src/api/status/node-phase.ts';
import { createRandom } from './generate.ts';

export const SIMULATION_COUNT = Number(process.env.SIMULATION_RUNS ?? 150);
export const SEEDS = Array.from(
  { length: SIMULATION_COUNT },
  (_, index) => index + Number(process.env.SIMULATION_SEED ?? 1),
);

export function createFaultOptions(seed) {
  const { nextInt, nextBoolean } = createRandom(seed * 31);
  return {
    getDelayMs: () => (nextBoolean(0.3) ? nextInt(4000) : 0),
    shouldDuplicate: () => nextBoolean(0.2),
    handleRequest: () => (nextBoolean(0.05) ? { kind: 'later', message: 'busy' } : undefined),
  };
}

export function findViolations(simulation, previousNodes) {
  const violations = [];
  const { nodes } = simulation.status;
  for (const previousNode of Object.values(previousNodes)) {
    const currentNode = nodes[previousNode.id];
    if (
      currentNode !== previousNode &&
      isTerminalPhase(previousNode.phase) &&
      (currentNode.phase !== previousNode.phase || currentNode.message !== previousNode.message)
    )
      violations.push(`${previousNode.name} changed`);
  }
  const incompleteNodes = Object.values(nodes).filter(({ phase }) => !isTerminalPhase(phase));
  const isUsingSlot = ({ type, daemoned, synchronizationStatus }) =>
    ['Pod', 'Steps', 'DAG'].includes(type) && !daemoned && !synchronizationStatus;
  const { spec } = simulation.state.library;
  const pods = incompleteNodes.filter((node) => isUsingSlot(node) && simulation.livePods.has(node.id));
  if (pods.length > (spec.parallelism ?? Infinity)) violations.push(`${pods.length} pods exceed parallelism`);
  if (pods.filter(({ templateName }) => templateName === 'locked').length > 1)
    violations.push('the mutex has two holders');
  for (const graph of incompleteNodes) {
    const limit = spec.templates.find(({ name }) => name === graph.templateName)?.parallelism;
    const childNodes = limit ? incompleteNodes.filter((node) => node.boundaryID === graph.id && isUsingSlot(node)) : [];
    if (childNodes.length > limit)
      violations.push(`${childNodes.length} nodes exceed the parallelism of ${graph.name}`);
  }
  for (const node of Object.values(simulation.state.nodes)) {
    const isWaitingOrCompleted =
      node.awaits || node.scheduled || node.role === 'inherited' || isTerminalPhase(node.status.phase);
    if (!isWaitingOrCompleted) violations.push(`${node.status.name} awaits nothing`);
  }
  return violations;
}

export function expectCleanCompletion(simulation, seed) {
  const nodes = Object.values(simulation.status.nodes);
  const childIds = new Set(nodes.flatMap(({ children = [] }) => children));
  const podNames = simulation.launchedPods.map(({ podName }) => podName);
  expect(
    {
      isCompleted: simulation.finished && isTerminalPhase(simulation.status.phase),
      incompleteNodes: nodes.filter(({ phase }) => !isTerminalPhase(phase)).map(({ name }) => name),
      internalErrors: JSON.stringify(simulation.status).match(/internal error[^"]*/g),
      unreachableNodes: nodes
        .filter(({ id, name }) => !childIds.has(id) && name !== 'wf' && name !== 'wf.onExit')
        .map(({ name }) => name),
      danglingEdges: [...childIds].filter((id) => !simulation.status.nodes[id]),
      duplicatePodCount: podNames.length - new Set(podNames).size,
      lockHolders: [...simulation.lockHolders.keys()],
      usedSlotCount: simulation.state.podSlots.used,
    },
    `seed ${seed}`,
  ).toEqual({
    isCompleted: true,
    incompleteNodes: [],
    internalErrors: null,
    unreachableNodes: [],
    danglingEdges: [],
    duplicatePodCount: 0,
    lockHolders: [],
    usedSlotCount: 0,
  });
}

export function expectAccurateProgress(simulation, seed) {
  const steps = Object.values(simulation.status.nodes).filter(
    (node) => ['Pod', 'Suspend', 'Container'].includes(node.type) && !isSuperseded(node),
  );
  expect(simulation.status.progress, `seed ${seed}`).toBe(
    `${steps.filter(({ phase }) => phase === 'Succeeded').length}/${steps.length}`,
  );
}
