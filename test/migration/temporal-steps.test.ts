import { expect, it } from 'vitest';
import { WORKFLOW_TEMPLATES, WORKFLOWS } from '../../src/api/resources.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import { migrateToArgo } from '../../src/migration/migrate-to-argo.ts';
import { runPreflight } from '../../src/migration/preflight.ts';
import { listTemporalStepUsers } from '../../src/migration/temporal-steps.ts';

const configMap = { namespace: 'argo', name: 'config' };
const spec = {
  entrypoint: 'main',
  templates: [{ name: 'main', plugin: { temporal: { activity: 'a', taskQueue: 'q' } } }],
};

it('preflight and drain list a template with a Temporal step', async () => {
  const cluster = new ObjectStore();
  await cluster.create(WORKFLOW_TEMPLATES, { metadata: { namespace: 'team', name: 'calls' }, spec });
  const suspendSpec = { templates: [{ name: 'main', suspend: {} }] };
  await cluster.create(WORKFLOW_TEMPLATES, { metadata: { namespace: 'team', name: 'waits' }, spec: suspendSpec });
  expect((await runPreflight(cluster, configMap)).remarks).toMatchObject([
    { verdict: 'differs', name: 'calls', message: expect.stringContaining('Argo cannot run a Temporal step') },
  ]);
  expect(await listTemporalStepUsers(cluster, {})).toEqual(['WorkflowTemplate team/calls']);
});

it('a drain waits only for the Temporal steps that have started', async () => {
  const cluster = new ObjectStore();
  const nodes = {
    running: { phase: 'Running' },
    queued: { phase: 'Pending', taskResultSynced: true },
    blocked: { phase: 'Pending' },
  };
  for (const [name, node] of Object.entries(nodes)) {
    const status = { nodes: { [name]: { id: name, name, type: 'Plugin', ...node } } };
    await cluster.create(WORKFLOWS, { metadata: { namespace: 'team', name }, spec, status });
  }
  const blockers = [];
  const onBlocked = (names: string[]) => blockers.push(...names);
  await expect(migrateToArgo({ cluster, configMap, instanceQuery: {}, deadlineMs: 0, onBlocked })).rejects.toThrow(
    'timed out',
  );
  expect(blockers.sort()).toEqual(['queued', 'running'].map((name) => `a Temporal step of workflow team/${name}`));
});
