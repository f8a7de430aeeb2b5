import { expect, it } from 'vitest';
import { DRAIN_ANNOTATION } from '../../src/api/labels.ts';
import { NEXUS_FINALIZER, NEXUS_RUN_LABEL } from '../../src/api/nexus.ts';
import { CONFIG_MAPS, WORKFLOWS } from '../../src/api/resources.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import { migrateToArgo } from '../../src/migration/migrate-to-argo.ts';

it('removes only the Nexus finalizer from a Workflow after a drain', async () => {
  const cluster = new ObjectStore();
  const configMap = { namespace: 'argo', name: 'config' };
  await cluster.create(CONFIG_MAPS, { metadata: { ...configMap, annotations: { [DRAIN_ANNOTATION]: 'closed' } } });
  const key = { namespace: 'team', name: 'wf' };
  const metadata = { ...key, labels: { [NEXUS_RUN_LABEL]: 'true' }, finalizers: [NEXUS_FINALIZER, 'example.com/a'] };
  await cluster.create(WORKFLOWS, { metadata, spec: {} });
  await migrateToArgo({ cluster, configMap, instanceQuery: {}, deadlineMs: Infinity, onBlocked: expect.unreachable });
  expect((await cluster.get(WORKFLOWS, key)).metadata.finalizers).toEqual(['example.com/a']);
});
