// Starts the system under test, in the cluster's network namespace.
import path from 'node:path';
import { buildCustomResourceDefinitions } from '../../src/api/schema/crds.ts';
import { Daemon } from '../../test/chaos/daemon.ts';
import { CLUSTER_DIR, runCommand } from '../../test/cluster/support/commands.ts';
import { buildNamespaceObjects } from '../../test/cluster/support/fixtures.ts';
import { TIPHYS_PATH } from '../support/build.ts';
import { NAMESPACE, SECOND_NAMESPACE } from './environment.ts';
import { EXECUTOR_IMAGE, type TrialConfig } from './trial-config.ts';

export const TEMPORAL_ADDRESS = '127.0.0.1:7233';
const FIRST_HEALTH_PORT = 6060;

async function applyObjects(namespace: string, items: object[]): Promise<void> {
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  await runCommand(
    'kubectl',
    ['--namespace', namespace, 'apply', '--server-side', '--validate=false', '-f', '-'],
    list,
  );
}

/** The ConfigMap is empty, so every controller uses its defaults. */
export async function installObjects(): Promise<void> {
  await applyObjects('argo', [
    ...buildCustomResourceDefinitions(),
    ...['argo', NAMESPACE, SECOND_NAMESPACE].map((name) => ({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name },
    })),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'workflow-controller-configmap' } },
  ]);
  for (const namespace of [NAMESPACE, SECOND_NAMESPACE]) await applyObjects(namespace, buildNamespaceObjects());
  await runCommand('kubectl', ['wait', '--for=condition=Established', 'crd', '--all']);
}

async function startDaemon(name: string, command: string[], readyText: string = ''): Promise<Daemon> {
  const logFile = path.join(CLUSTER_DIR, 'log', `${name}.log`);
  const env = { KUBECONFIG: process.env.KUBECONFIG ?? '', HOME: CLUSTER_DIR };
  const daemon = new Daemon(logFile, command, (output) => output.includes(readyText), env);
  await daemon.start();
  return daemon;
}

/** Returns the daemons by name, in shutdown order. */
export async function startSystem({ peer, replicas, nodeFlags }: TrialConfig): Promise<Record<string, Daemon>> {
  if (peer) return { controller: await startDaemon('controller', ['sh', '-c', `exec env ${peer.command}`]) };
  const temporal = await startDaemon(
    'temporal',
    [
      ...['temporal', 'server', 'start-dev', '--headless', '--log-level=error', '--ip=127.0.0.1'],
      ...[`--db-filename=${CLUSTER_DIR}/temporal.db`],
      ...['--sqlite-pragma=journal_mode=WAL', '--sqlite-pragma=synchronous=NORMAL'],
    ],
    'Server: ',
  );
  const controllers: Record<string, Daemon> = {};
  for (let replica = 0; replica < replicas; replica++) {
    const name = replicas === 1 ? 'controller' : `replica${replica + 1}`;
    const command = [
      ...[process.execPath, ...(nodeFlags?.split(' ') ?? []), TIPHYS_PATH, 'controller'],
      ...[`--temporal-address=${TEMPORAL_ADDRESS}`, `--executor-image=${EXECUTOR_IMAGE}:1`],
      `--health-port=${FIRST_HEALTH_PORT + replica}`,
    ];
    controllers[name] = await startDaemon(name, command, 'the controller is running');
  }
  return { ...controllers, temporal };
}
