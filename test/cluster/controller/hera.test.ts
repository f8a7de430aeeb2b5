import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createNamespace, runInCluster } from '../../support/cluster.ts';
import { ensureDebianPackages, ensurePythonPackage } from '../../support/tools.ts';
import { startArgoServer } from '../support/argo-server.ts';

await ensureDebianPackages('python3-venv');
const python = await ensurePythonPackage('hera==7.1.0');

test('a Hera program submits through the unmodified Argo Server, waits, and reads outputs and logs', async () => {
  const [namespace, server] = await Promise.all([createNamespace(), startArgoServer()]);
  onTestFinished(() => server.kill());
  onTestFinished(() => namespace.delete());
  const program = path.join(import.meta.dirname, '../support/hera_client.py');
  expect(JSON.parse(await runInCluster(python, [program, server.url, namespace.name]))).toEqual({
    phase: 'Succeeded',
    product: '12',
    logs: ['6', '12'],
  });
});
