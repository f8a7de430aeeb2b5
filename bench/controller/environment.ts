// The environment of a scenario: a cluster with a running controller, and a simulated node that counts pods.
import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import type { Cluster, KubeObject, ResourceType } from '../../src/api/cluster.ts';
import type { Pod, Workflow, WorkflowSpec } from '../../src/api/index.ts';
import { ANNOTATION, LABEL } from '../../src/api/labels.ts';
import { TASK_RESULTS, WORKFLOWS } from '../../src/api/resources.ts';
import { formatTimestamp } from '../../src/api/status/timestamp.ts';
import type { ApiClient } from '../../src/kube/api-client.ts';
import { WAIT_CONTAINER } from '../../src/pod/executor-contract.ts';
import { buildArray, getSecondsSince } from '../support/numbers.ts';
import { retryRequest, SimulatedNode } from './simulated-node.ts';

export const [NAMESPACE, SECOND_NAMESPACE] = ['bench', 'neighbour'];
export const COMPLETED_SELECTOR = `${LABEL.completed}=true`;
const MAX_CONCURRENT_SUBMISSIONS = 4;

export interface Batch {
  count: number;
  spec: WorkflowSpec;
  namespace?: string;
}

export function assertSucceeded({ metadata, status }: Workflow): void {
  if (status?.phase !== 'Succeeded') throw new Error(`${metadata.name} is ${status?.phase}: ${status?.message}`);
}

export class BenchmarkEnvironment {
  readonly node: SimulatedNode;
  private readonly server: { api: ApiClient; cluster: Cluster };
  private readonly signal: AbortSignal;

  constructor(server: { api: ApiClient; cluster: Cluster }, signal: AbortSignal) {
    this.server = server;
    this.signal = signal;
    this.node = new SimulatedNode(server, signal);
  }

  /** If `hasRealNode` is set, pods are only counted. */
  startNode(hasRealNode: boolean): Promise<void> {
    return this.node.watchPods(
      { labelSelector: `${LABEL.completed}=false` },
      (pod) => hasRealNode || this.completePod(pod),
    );
  }

  async createObjects<T extends KubeObject>(type: ResourceType<T>, objects: T[]): Promise<void> {
    await pLimit(MAX_CONCURRENT_SUBMISSIONS).map(objects, (object) => this.server.cluster.create(type, object));
  }

  /**
   * Calls `runAction`, waits until `count` workflows match `labelSelector`, and returns the elapsed seconds.
   * `onMatch` is called once for each workflow, and may throw.
   */
  async waitForWorkflows(
    expected: { count: number; labelSelector: string; onMatch?: (workflow: Workflow) => void },
    runAction: () => Promise<void>,
  ): Promise<number> {
    const matchedUids = new Set<string | undefined>();
    let onChange: (workflow: Workflow) => void = () => {};
    const completion = new Promise<void>((resolve, reject) => {
      onChange = (workflow): void => {
        if (matchedUids.has(workflow.metadata.uid)) return;
        try {
          expected.onMatch?.(workflow);
          if (matchedUids.add(workflow.metadata.uid).size === expected.count) resolve();
        } catch (error) {
          reject(error);
        }
      };
    });
    const { labelSelector } = expected;
    const watch = this.server.cluster.watch(WORKFLOWS, { labelSelector }, { onChange, onRemove(): void {} });
    await watch.synced;
    const startedMs = performance.now();
    await Promise.all([runAction(), completion]).finally(() => watch.stop());
    return getSecondsSince(startedMs);
  }

  /** Returns the seconds from the first submission until the last workflow is labelled completed. */
  runBatch(batch: Batch): Promise<number> {
    return this.submitBatch(batch, COMPLETED_SELECTOR, assertSucceeded);
  }

  /** Returns the seconds from the first submission until the last workflow matches `selector`. */
  submitBatch(batch: Batch, selector: string, onMatch?: (workflow: Workflow) => void): Promise<number> {
    const { count, spec, namespace = NAMESPACE } = batch;
    const labels = { batch: `batch-${randomBytes(3).toString('hex')}` };
    const workflows = buildArray(count, (index) => ({
      metadata: { namespace, name: `${labels.batch}-${index}`, labels },
      spec,
    }));
    const labelSelector = `batch=${labels.batch},${selector}`;
    return this.waitForWorkflows({ count, labelSelector, onMatch }, () => this.createObjects(WORKFLOWS, workflows));
  }

  private async completePod(pod: Pod): Promise<void> {
    if (pod.spec?.containers.some(({ name }) => name === WAIT_CONTAINER)) await this.createEmptyTaskResult(pod);
    const now = formatTimestamp(Date.now());
    const terminated = { exitCode: 0, reason: 'Completed', startedAt: now, finishedAt: now };
    await this.node.reportPodStatus(pod, 'Succeeded', () => ({ terminated }));
  }

  /** Argo completes a node only after its executor has written a WorkflowTaskResult. */
  private async createEmptyTaskResult({
    metadata: { namespace, labels, annotations, ownerReferences },
  }: Pod): Promise<void> {
    const metadata = {
      namespace,
      name: annotations?.[ANNOTATION.nodeId],
      labels: { [LABEL.workflow]: labels?.[LABEL.workflow] ?? '', [LABEL.reportOutputsCompleted]: 'true' },
      ownerReferences,
    };
    await retryRequest(() => this.server.cluster.create(TASK_RESULTS, { metadata }), this.signal);
  }
}
