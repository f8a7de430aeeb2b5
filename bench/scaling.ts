// Measures the CPU time and heap of admission and of the engine, by workflow shape and size. Constant per-pod values
// mean linear growth.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Command, Option } from 'commander';
import type { WorkflowSpec } from '../src/api/index.ts';
import { WORKFLOWS } from '../src/api/resources.ts';
import type { EngineInput } from '../src/engine/state/protocol.ts';
import { admitWorkflow } from '../src/spec/admit.ts';
import { runToCompletion } from './scaling/engine-driver.ts';
import { SHAPES } from './scaling/shapes.ts';
import { parsePositiveInteger, roundMeasurement } from './support/numbers.ts';

const WARM_UP_POD_COUNT = 1000;

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');

function measureHeapBytes(): number {
  collectGarbage();
  return process.memoryUsage().heapUsed;
}

async function measureCpuTime<Result>(
  runOperation: () => Result | Promise<Result>,
): Promise<[Result, microseconds: number]> {
  const startUsage = process.cpuUsage();
  const result = await runOperation();
  const { user, system } = process.cpuUsage(startUsage);
  return [result, user + system];
}

async function buildEngineInput(spec: WorkflowSpec): Promise<EngineInput> {
  const identity = { name: 'scaling-x7k2p', namespace: 'bench', uid: 'uid' };
  const { apiVersion, kind } = WORKFLOWS;
  const admission = await admitWorkflow(
    { apiVersion, kind, metadata: identity, spec },
    { fetchTemplate: async () => {} },
  );
  if (!admission.ok) throw new Error(admission.message);
  return {
    workflow: { ...identity, creationTimestamp: '2030-01-01T00:00:00Z', labels: {}, annotations: {} },
    spec: admission.spec,
    stored: admission.stored,
    controls: {},
    admitted: { metadata: {}, storesSpec: false, status: {} },
    seed: 'seed',
    policy: { queued: false },
  };
}

async function measureSpec(spec: WorkflowSpec): Promise<Record<string, number>> {
  const [input, admissionMicroseconds] = await measureCpuTime(() => buildEngineInput(spec));
  const initialHeapBytes = measureHeapBytes();
  const [{ state, pods: podCount }, engineMicroseconds] = await measureCpuTime(() => runToCompletion(input));
  const heapBytes = measureHeapBytes() - initialHeapBytes;
  return {
    pods: podCount,
    nodes: Object.keys(state.nodes).length,
    'admission µs/pod': roundMeasurement(admissionMicroseconds / podCount),
    'engine µs/pod': roundMeasurement(engineMicroseconds / podCount),
    'heap B/pod': roundMeasurement(heapBytes / podCount),
    'state JSON B/pod': roundMeasurement(JSON.stringify({ ...state, library: undefined }).length / podCount),
  };
}

const { shape: selectedShapes, pods: podCounts } = new Command('scaling')
  .addOption(new Option('--shape <name...>', 'default: all').choices(Object.keys(SHAPES)))
  .option('--pods <count...>', 'powers of ten', ['1000', '10000', '100000'])
  .parse()
  .opts<{ shape?: string[]; pods: string[] }>();

const rows = [];
for (const [shape, buildSpec] of Object.entries(SHAPES)) {
  if (selectedShapes && !selectedShapes.includes(shape)) continue;
  await measureSpec(buildSpec(WARM_UP_POD_COUNT));
  for (const podCount of podCounts.map(parsePositiveInteger))
    rows.push({ shape, ...(await measureSpec(buildSpec(podCount))) });
}
console.table(rows);
