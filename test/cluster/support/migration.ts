// Helpers for the tests of migration between Argo and Tiphys.
import { mkdtemp, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { onTestFinished } from 'vitest';
import { CONFIG_MAPS } from '../../../src/api/resources.ts';
import { cluster, createNamespace, environment, generateUniqueName, runInCluster } from '../../support/cluster.ts';
import { CLUSTER_DIR } from './commands.ts';
import { buildConfigMapData } from './fixtures.ts';
import { startControllerService } from './services.ts';

export const buildShellContainer = (script: string) => ({ image: 'busybox', command: ['sh', '-c', script] });

/** Creates an instance ID with a ConfigMap and a namespace, but no controller. */
export async function createInstance(config: object = {}) {
  const id = generateUniqueName('instance');
  const data = buildConfigMapData({ instanceID: id, metricsConfig: { enabled: false }, ...config });
  await cluster.create(CONFIG_MAPS, { metadata: { namespace: 'argo', name: id }, data });
  const namespace = await createNamespace({ instanceID: id });
  onTestFinished(() => namespace.delete());
  return {
    id,
    namespace,
    runTiphys: (...args: string[]) => runInCluster(process.execPath, [environment.tiphys, ...args, '--configmap', id]),
    async startTiphys(...args: string[]) {
      const service = await startControllerService(environment, ['--configmap', id, ...args]);
      onTestFinished(() => service.kill());
      return service;
    },
  };
}

/** A container from `buildGatedContainer` runs its script only after `open` has been called. */
export async function createGate() {
  const directory = await mkdtemp(path.join(CLUSTER_DIR, 'gate-'));
  return {
    volumes: [{ name: 'gate', hostPath: { path: directory } }],
    buildGatedContainer: (script: string) => ({
      ...buildShellContainer(`until [ -e /gate/open ]; do sleep 0.3; done; ${script}`),
      volumeMounts: [{ name: 'gate', mountPath: '/gate', readOnly: true }],
    }),
    open: () => writeFile(path.join(directory, 'open'), ''),
  };
}
