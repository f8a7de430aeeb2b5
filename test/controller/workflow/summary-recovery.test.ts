import { expect, it } from 'vitest';
import { SUMMARY_ANNOTATION } from '../../../src/api/labels.ts';
import { WORKFLOWS } from '../../../src/api/resources.ts';
import { parseYaml } from '../../../src/api/yaml/parse.ts';
import { admitWorkflowObject } from '../../../src/controller/workflow/admission.ts';
import { recoverStatus } from '../../../src/controller/workflow/summary-recovery.ts';
import { processEvents, startEngine } from '../../../src/engine/index.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { readNodes } from '../../../src/storage/nodes/node-storage.ts';

const POD_COUNT = 1500;
const WORKFLOW = parseYaml(`
metadata: {namespace: team, name: wf}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: work, withSequence: {count: "${POD_COUNT}"}}]]}
  - {name: work, container: {image: i, command: [c]}}`);

it('recovers every result from a history whose engine started more nodes per transition', async () => {
  const cluster = new ObjectStore();
  const metadata = await cluster.create(WORKFLOWS, WORKFLOW);
  const services = {
    cluster,
    getConfig: () => ({}),
    repositories: { resolve: () => ({ ok: true, status: {} }) },
    locks: { limits: { hasParallelismLimit: () => false } },
  };
  const { start: engineInput } = await admitWorkflowObject(services, await cluster.get(WORKFLOWS, metadata));
  const { state, result } = startEngine(structuredClone(engineInput), 0);
  expect(result.commands.length).toBeLessThan(POD_COUNT);
  const commands = [...result.commands];
  while (commands.length < POD_COUNT) commands.push(...processEvents(state, [], 0).commands);
  const batches = [
    { atMs: 1, events: commands.map(({ node }) => ({ kind: 'answer', node, answer: { kind: 'done' } })) },
    { atMs: 2, events: commands.map(({ node }) => ({ kind: 'pod', node, report: { phase: 'Succeeded' } })) },
  ];
  const status = { startedAt: metadata.creationTimestamp, progress: `${POD_COUNT}/${POD_COUNT}` };
  await cluster.patch(WORKFLOWS, metadata, { metadata: { annotations: { [SUMMARY_ANNOTATION]: 'true' } }, status });

  await recoverStatus(cluster, await cluster.get(WORKFLOWS, metadata), {
    start: engineInput,
    atMs: 0,
    decisions: 0,
    batches,
  });
  const nodes = Object.values(await readNodes(await cluster.get(WORKFLOWS, metadata), { cluster }));
  expect(nodes.filter(({ type, phase }) => type === 'Pod' && phase === 'Succeeded')).toHaveLength(POD_COUNT);
});

it('rejects a workflow whose history has expired', async () => {
  await expect(recoverStatus(new ObjectStore(), WORKFLOW, undefined)).rejects.toThrow('Temporal has no history');
});
