// Helpers for cluster tests. The global setup has started one cluster, Temporal server and controller for all of them.
// A test that kills a process or needs its own config starts its own controller: see `startController`.

import { randomBytes } from 'node:crypto';
import { inject } from 'vitest';
import type { KubeObject } from '../../src/api/cluster.ts';
import type { NodePhase, NodeStatus, Pod, Workflow } from '../../src/api/index.ts';
import { LABEL } from '../../src/api/labels.ts';
import { CONFIG_MAPS, defineResourceType, NAMESPACES, PODS, WORKFLOWS } from '../../src/api/resources.ts';
import { parseYaml, splitDocuments } from '../../src/api/yaml/parse.ts';
import { ApiClient } from '../../src/kube/api-client.ts';
import { KubeCluster } from '../../src/kube/kube-cluster.ts';
import { loadKubeconfigEndpoint } from '../../src/kube/kubeconfig.ts';
import { runInCluster } from '../cluster/support/commands.ts';
import { buildConfigMapData, buildNamespaceObjects } from '../cluster/support/fixtures.ts';
import { type Service, startControllerService } from '../cluster/support/services.ts';
import { waitUntil } from './wait-until.ts';

export { forwardPort, publishImage, runInCluster } from '../cluster/support/commands.ts';
export { S3_REPOSITORY } from '../cluster/support/fixtures.ts';
export { findFreeClusterPort, type Service, startService } from '../cluster/support/services.ts';

/** `kubeconfig` is an administrator's, for use outside the cluster's network. */
export const environment = inject('cluster');
export const endpoint = await loadKubeconfigEndpoint(environment.kubeconfig);
export const api = new ApiClient(endpoint);
export const cluster = new KubeCluster(api);

const CLUSTER_SCOPED_KINDS = /^(Cluster|Validating|Mutating|Namespace$|PersistentVolume$|PriorityClass$)/;

export function generateUniqueName(prefix: string): string {
  return `${prefix}-${randomBytes(3).toString('hex')}`;
}

export { waitUntil };

function getResourceType({ apiVersion = '', kind = '' }: KubeObject) {
  const plural = kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se');
  return { ...defineResourceType(apiVersion, kind, !CLUSTER_SCOPED_KINDS.test(kind)), plural: `${plural}s` };
}

function describeNodes(workflow: Workflow): string {
  const nodes = Object.values(workflow.status?.nodes ?? {});
  const lines = nodes.map((node) => `  ${node.name}: ${node.phase} ${node.message ?? ''}`);
  return [`${workflow.metadata.name}: ${workflow.status?.phase} ${workflow.status?.message ?? ''}`, ...lines].join(
    '\n',
  );
}

/** `name` is the node's name or display name. */
export function getNode(workflow: Workflow, name: string): NodeStatus {
  const nodes = Object.values(workflow.status?.nodes ?? {});
  const node = nodes.find((candidate) => candidate.name === name || candidate.displayName === name);
  if (!node) throw new Error(`no node ${name} in ${describeNodes(workflow)}`);
  return node;
}

export class TestNamespace {
  private readonly observedPods = new Map<string, Pod>();
  private readonly podWatch;
  readonly name: string;
  private readonly instanceID?: string;

  constructor(name: string, instanceID?: string) {
    this.name = name;
    this.instanceID = instanceID;
    const onChange = (pod: Pod) => void this.observedPods.set(pod.metadata.uid ?? '', pod);
    this.podWatch = cluster.watch(PODS, { namespace: name }, { onChange, onRemove() {} });
  }

  /** Creates `objects` (YAML or parsed), and returns the last one's name. Argo's kinds need no `apiVersion`. */
  async submit(objects: string | object | object[]): Promise<string> {
    const documents =
      typeof objects === 'string' ? splitDocuments(objects).map(({ text }) => parseYaml(text)) : [objects].flat();
    let name = '';
    for (const document of documents.filter(Boolean) as KubeObject[]) {
      const object = { apiVersion: WORKFLOWS.apiVersion, kind: WORKFLOWS.kind, ...document };
      const instanceLabels = this.instanceID ? { [LABEL.instanceId]: this.instanceID } : {};
      const labels = { ...instanceLabels, ...object.metadata?.labels };
      const metadata = { generateName: 'test-', ...object.metadata, namespace: this.name, labels };
      name = (await cluster.create(getResourceType(object), { ...object, metadata })).name ?? '';
    }
    return name;
  }

  /** Submits `objects`, and returns the workflow once it has completed. */
  async runWorkflow(objects: string | object | object[]): Promise<Workflow> {
    return this.waitForCompletion(await this.submit(objects));
  }

  async getWorkflow(name: string): Promise<Workflow> {
    const workflow = await cluster.get(WORKFLOWS, { namespace: this.name, name });
    if (!workflow) throw new Error(`there is no workflow ${name}`);
    return workflow;
  }

  waitForWorkflow(name: string, predicate: (workflow: Workflow) => unknown, timeoutMs?: number): Promise<Workflow> {
    return waitUntil(async () => {
      const workflow = await this.getWorkflow(name);
      if (!predicate(workflow)) throw new Error(`${predicate} is false for ${describeNodes(workflow)}`);
      return workflow;
    }, timeoutMs);
  }

  waitForCompletion(name: string, timeoutMs?: number): Promise<Workflow> {
    return this.waitForWorkflow(name, ({ metadata }) => metadata.labels?.[LABEL.completed] === 'true', timeoutMs);
  }

  async waitForNode(workflowName: string, nodeName: string, phase: NodePhase): Promise<NodeStatus> {
    const workflow = await this.waitForWorkflow(
      workflowName,
      (latestWorkflow) => getNode(latestWorkflow, nodeName).phase === phase,
    );
    return getNode(workflow, nodeName);
  }

  /** Returns the last observed state of every pod, including deleted ones. A reused name appears twice. */
  listCreatedPods(workflowName?: string): Pod[] {
    const pods = [...this.observedPods.values()];
    return pods.filter(({ metadata }) => !workflowName || metadata.labels?.[LABEL.workflow] === workflowName);
  }

  runKubectl(...args: string[]): Promise<string> {
    return runInCluster('kubectl', ['-n', this.name, ...args]);
  }

  /** Runs the unmodified Argo CLI. */
  runArgo(...args: string[]): Promise<string> {
    return runInCluster('argo', [
      '-n',
      this.name,
      ...(this.instanceID ? ['--instanceid', this.instanceID] : []),
      ...args,
    ]);
  }

  async delete(): Promise<void> {
    this.podWatch.stop();
    await cluster.delete(NAMESPACES, { namespace: '', name: this.name });
  }
}

/** Creates a namespace with an S3 repository and RBAC for steps. Its objects are labelled with `instanceID`, if set. */
export async function createNamespace(options: { instanceID?: string } = {}): Promise<TestNamespace> {
  const name = generateUniqueName('test');
  await cluster.create(NAMESPACES, { metadata: { name } });
  const namespace = new TestNamespace(name, options.instanceID);
  for (const object of buildNamespaceObjects()) {
    // Kubernetes may have created the default service account already.
    await namespace.submit(object).catch((error) => {
      if (error.reason !== 'AlreadyExists') throw error;
    });
  }
  return namespace;
}

export interface TestController extends Service {
  instanceID: string;
  /** The name of its ConfigMap, in namespace `argo`. */
  configMap: string;
}

/**
 * Starts a controller with the shipped role and a unique instance ID, which must be passed to `createNamespace`.
 * To start a second replica, pass the first as `replicaOf`.
 */
export async function startController(
  options: { settings?: object; temporalAddress?: string; args?: string[]; replicaOf?: TestController } = {},
): Promise<TestController> {
  const instanceID = options.replicaOf?.instanceID ?? generateUniqueName('instance');
  if (!options.replicaOf) {
    const data = buildConfigMapData({ instanceID, ...options.settings });
    await cluster.create(CONFIG_MAPS, { metadata: { namespace: 'argo', name: instanceID }, data });
  }
  const service = await startControllerService(
    { ...environment, temporalAddress: options.temporalAddress ?? environment.temporalAddress },
    ['--configmap', instanceID, ...(options.args ?? [])],
  );
  return Object.assign(service, { instanceID, configMap: instanceID });
}
