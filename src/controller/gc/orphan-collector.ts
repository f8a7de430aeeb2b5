// Deletes the dependents of deleted Workflows that Kubernetes' garbage collector does not cover.
import type { Logger } from 'pino';
import type { Cluster } from '../../api/cluster.ts';
import type { Workflow } from '../../api/index.ts';
import { getIdentity, getWorkflowByUid, type Identity, type WorkflowObserver } from '../../api/workflow.ts';
import { WorkQueue } from '../shared/work-queue.ts';

/** Batches a burst of deletions into one sweep, and exceeds the lag of Temporal's visibility store. */
const SWEEP_DELAY_MS = 5000;
/** A periodic sweep finds dependents that were stored after their Workflow was deleted. */
const SWEEP_INTERVAL_MS = 3_600_000;
const SWEEP_KEY = 'sweep';

export interface Dependent {
  owner: Identity;
  delete(): Promise<unknown>;
}

export interface DependentStore {
  /** False if the deletion of `workflow` needs no sweep. */
  canHaveDependents(workflow: Workflow): boolean;
  listDependents(): Promise<Dependent[]>;
}

export class OrphanCollector implements WorkflowObserver {
  private readonly ownerUids = new Set<string>();
  private readonly queue: WorkQueue;
  private readonly cluster: Cluster;
  private readonly store: DependentStore;

  constructor(cluster: Cluster, store: DependentStore, log: Logger) {
    this.cluster = cluster;
    this.store = store;
    this.queue = new WorkQueue(() => this.deleteOrphans(), 1, log.child({ task: 'delete orphans' }));
    // Workflows may have been deleted while no controller ran.
    this.queue.addAfter(SWEEP_KEY, SWEEP_DELAY_MS);
  }

  onWorkflowChanged(workflow: Workflow): void {
    if (this.store.canHaveDependents(workflow)) this.ownerUids.add(getIdentity(workflow).uid);
  }

  onWorkflowRemoved({ uid }: Identity): void {
    if (this.ownerUids.delete(uid)) this.queue.addAfter(SWEEP_KEY, SWEEP_DELAY_MS);
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }

  private async deleteOrphans(): Promise<void> {
    const dependentsByOwner = Map.groupBy(await this.store.listDependents(), ({ owner }) => owner.uid);
    for (const dependents of dependentsByOwner.values()) {
      const { owner } = dependents[0] as Dependent;
      // The watch may lag, and omits the workflows of other instances.
      if (this.ownerUids.has(owner.uid) || (await getWorkflowByUid(this.cluster, owner))) continue;
      for (const dependent of dependents) {
        if (this.queue.isStopped) return;
        await dependent.delete();
      }
    }
    this.queue.addAfter(SWEEP_KEY, SWEEP_INTERVAL_MS);
  }
}
