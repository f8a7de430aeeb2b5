// Builds histories of workflows with 10,000 nodes, using only the engine.

import type { DAGTask } from '../../src/api/index.ts';
import { processEvents, startEngine } from '../../src/engine/engine.ts';
import type { Command, EngineInput, Event } from '../../src/engine/state/protocol.ts';
import { type Batch, buildHistory, type History } from '../../src/replay/history.ts';
import { buildArray } from './numbers.ts';

const NODE_COUNT = 10_000;
const START_MS = Date.parse('2030-01-01T00:00:00Z');

function buildEchoTask(name: string, value: string, fields: Partial<DAGTask>): DAGTask {
  return { name, template: 'say', arguments: { parameters: [{ name: 'text', value }] }, ...fields };
}

function buildLayers(width: number): DAGTask[] {
  return buildArray(NODE_COUNT, (index) => {
    const dependency = `task-${index - width}`;
    return index < width
      ? buildEchoTask(`task-${index}`, 'first', {})
      : buildEchoTask(`task-${index}`, `{{tasks.${dependency}.outputs.result}}`, { depends: dependency });
  });
}

export const SHAPES: Record<string, DAGTask[]> = {
  'a loop': [buildEchoTask('each', '{{item}}', { withSequence: { count: String(NODE_COUNT) } })],
  'a DAG of 100 layers': buildLayers(100),
  'a chain': buildLayers(1),
};

/** Returns the events of a pod's lifecycle, to be delivered one per batch. */
function buildPodEvents(command: Command): Event[] {
  if (command.kind !== 'request') return [];
  const { node } = command;
  const outputs = { exitCode: '0', result: node };
  return [
    { kind: 'answer', node, answer: { kind: 'done' } },
    { kind: 'pod', node, report: { phase: 'Running', hostNodeName: 'host' } },
    { kind: 'pod', node, report: { phase: 'Succeeded', outputs, resourcesDuration: { cpu: 1, memory: 1 } } },
  ];
}

export function recordHistory(tasks: DAGTask[]): History {
  const metadata = { name: 'wide', namespace: 'bench', uid: 'uid', labels: {}, annotations: {} };
  const container = { image: 'busybox', command: ['echo', '{{inputs.parameters.text}}'] };
  const echoTemplate = { name: 'say', inputs: { parameters: [{ name: 'text' }] }, container };
  const spec = { entrypoint: 'main', parallelism: 100, templates: [{ name: 'main', dag: { tasks } }, echoTemplate] };
  const input: EngineInput = {
    workflow: { ...metadata, creationTimestamp: new Date(START_MS).toISOString() },
    spec,
    stored: {},
    controls: {},
    admitted: { metadata: {}, storesSpec: false, status: {} },
    seed: 'seed',
    policy: { queued: false },
  };
  const batches: Batch[] = [];
  let eventQueues: Event[][] = [];
  for (let { state, result } = startEngine(input, START_MS); !result.finished;) {
    eventQueues = [...eventQueues, ...result.commands.map(buildPodEvents)].filter((queue) => queue.length > 0);
    const batch = { atMs: START_MS + 300 * batches.length, events: eventQueues.flatMap((queue) => queue.splice(0, 1)) };
    batches.push(batch);
    result = processEvents(state, batch.events, batch.atMs);
  }
  return buildHistory({ metadata, spec }, [{ id: 'bench', atMs: START_MS, start: input, batches }]);
}
