// Checks a semaphore's limit and grant order from the Workflow objects alone. It resumes each holder to release it.
import type { Cluster, Watch } from '../../src/api/cluster.ts';
import type { Workflow } from '../../src/api/index.ts';
import { LABEL } from '../../src/api/labels.ts';
import { WORKFLOWS } from '../../src/api/resources.ts';

function hasPrecedence(left: Workflow, right: Workflow): boolean {
  const priorityDelta = (left.spec.priority ?? 0) - (right.spec.priority ?? 0);
  return (
    priorityDelta > 0 ||
    (priorityDelta === 0 && `${left.metadata.creationTimestamp}` < `${right.metadata.creationTimestamp}`)
  );
}

export class SemaphoreChecker {
  readonly waiting = new Map<string, Workflow>();
  readonly succeeded = new Set<string>();
  readonly outOfOrder: string[] = [];
  maxHolderCount = 0;
  private readonly holders = new Set<string>();
  private readonly watch: Watch;
  private readonly cluster: Cluster;
  private readonly namespace: string;
  private readonly limit: number;

  /** Each workflow is one suspend template. Holders are resumed once the semaphore is full or has no waiters. */
  constructor(cluster: Cluster, namespace: string, limit: number) {
    this.cluster = cluster;
    this.namespace = namespace;
    this.limit = limit;
    const onChange = (workflow: Workflow): void => this.handleChange(workflow);
    this.watch = cluster.watch(WORKFLOWS, { namespace }, { onChange, onRemove(): void {} });
  }

  stop(): void {
    this.watch.stop();
  }

  private handleChange(workflow: Workflow): void {
    const { name = '', labels } = workflow.metadata;
    const phase = workflow.status?.phase;
    if (phase === 'Pending') this.waiting.set(name, workflow);
    if (phase === 'Succeeded' && labels?.[LABEL.completed] === 'true') this.succeeded.add(name);
    if (phase !== 'Running') return void this.holders.delete(name);
    if (!this.waiting.delete(name)) return;
    this.holders.add(name);
    this.maxHolderCount = Math.max(this.maxHolderCount, this.holders.size);
    // A waiter with precedence must already have been granted a permit, even if its status does not show it yet.
    const precedingWaiters = [...this.waiting.values()].filter((waiter) => hasPrecedence(waiter, workflow));
    if (precedingWaiters.length + this.holders.size > this.limit) this.outOfOrder.push(name);
    if (this.maxHolderCount < this.limit && this.waiting.size > 0) return;
    for (const holder of this.holders) {
      const resumePatch = { status: { nodes: { [holder]: { phase: 'Succeeded' } } } };
      void this.cluster.patch(WORKFLOWS, { namespace: this.namespace, name: holder }, resumePatch);
    }
  }
}
