// Starts the cluster, Temporal and the built controller, for all cluster tests. It reads:
//   CLUSTER_NAME   selects one of several concurrent clusters (CLUSTER_DIR overrides its directory)
//   CLUSTER_KEEP   if set, a running cluster is reused, and is left running
//   CLUSTER_BARE   if set, skips the build, Temporal and the controller, for tests that need none of them
//   TIPHYS_DIST    the build directory, `dist` by default
import { readFile, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { dump, load } from 'js-yaml';
import type { TestProject } from 'vitest/node';
import { buildCustomResourceDefinitions } from '../../../src/api/schema/crds.ts';
import {
  CLUSTER_DIR,
  CLUSTER_NAME,
  CLUSTER_SCRIPT,
  forwardPort,
  publishImage,
  runCommand,
  runInCluster,
} from './commands.ts';
import { buildConfigMapData } from './fixtures.ts';
import { type ClusterEnvironment, startControllerService, startTemporalService } from './services.ts';

declare module 'vitest' {
  interface ProvidedContext {
    cluster: ClusterEnvironment;
  }
}

const repositoryRoot = path.resolve(import.meta.dirname, '../../..');
const distDirectory = path.resolve(repositoryRoot, process.env.TIPHYS_DIST ?? 'dist');
const shouldKeepCluster = Boolean(process.env.CLUSTER_KEEP);

function runNpmScript(script: string, argument: string): Promise<string> {
  return runCommand('npm', ['--prefix', repositoryRoot, 'run', script, '--', argument]);
}

async function startCluster(): Promise<void> {
  const isUp = shouldKeepCluster && (await runInCluster('kubectl', ['get', '--raw=/readyz']).catch(() => false));
  if (!isUp) await runCommand(CLUSTER_SCRIPT, ['up']);
  const items = [
    ...buildCustomResourceDefinitions(),
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'argo' } },
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace: 'argo', name: 'workflow-controller-configmap' },
      data: buildConfigMapData(),
    },
  ];
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const rbacFile = path.join(repositoryRoot, 'deploy/manifests/cluster-wide/rbac.yaml');
  await runInCluster('kubectl', ['apply', '--server-side', '-f', '-', '-f', rbacFile], list);
  await runInCluster('kubectl', ['wait', '--for=condition=Established', 'crd', '--all']);
}

async function publishExecutor(): Promise<string> {
  const rootfs = path.join(CLUSTER_DIR, 'executor');
  await rm(rootfs, { recursive: true, force: true });
  await runNpmScript('executor:rootfs', rootfs);
  // Concurrent clusters share one registry.
  const name = `tiphys/executor-${CLUSTER_NAME}`;
  await publishImage(name, rootfs, await readFile(`${rootfs}.json`, 'utf8'));
  // A reused cluster has already pulled the earlier tags.
  return `${name}:${Date.now()}`;
}

async function writeKubeconfig(name: string, overrides: { server?: string; token?: string }): Promise<string> {
  const config = load(await readFile(path.join(CLUSTER_DIR, 'kubeconfig'), 'utf8'));
  config.clusters[0].cluster.server = overrides.server ?? config.clusters[0].cluster.server;
  config.users[0].user.token = overrides.token ?? config.users[0].user.token;
  const file = path.join(CLUSTER_DIR, `kubeconfig-${name}`);
  await writeFile(file, dump(config), { mode: 0o600 });
  return file;
}

export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  if (process.getuid?.() !== 0) throw new Error('the cluster tests start a kubelet, so they need root');
  const cleanups: (() => unknown)[] = shouldKeepCluster ? [] : [() => runCommand(CLUSTER_SCRIPT, ['down'])];
  async function tearDown(): Promise<void> {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }

  try {
    await startCluster();
    const apiServer = await forwardPort(443);
    cleanups.push(apiServer.stop);
    const token = await runInCluster('kubectl', ['-n', 'argo', 'create', 'token', 'tiphys', '--duration=24h']);
    const environment = {
      kubeconfig: await writeKubeconfig('outside', { server: `https://127.0.0.1:${apiServer.port}` }),
      controllerKubeconfig: await writeKubeconfig('controller', { token: token.trim() }),
      tiphys: path.join(distDirectory, 'tiphys.js'),
      executorImage: await publishExecutor(),
      temporalAddress: '',
    };
    if (!process.env.CLUSTER_BARE) {
      const [temporal] = await Promise.all([startTemporalService(), runNpmScript('build', distDirectory)]);
      cleanups.push(temporal.kill);
      environment.temporalAddress = temporal.address;
      cleanups.push((await startControllerService(environment)).kill);
    }
    project.provide('cluster', environment);
    return tearDown;
  } catch (error) {
    await tearDown();
    throw error;
  }
}
