import type { Logger } from 'pino';
import type { Cluster, Watch } from '../../api/cluster.ts';
import type { Workflow } from '../../api/index.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import type { Identity, WorkflowObserver } from '../../api/workflow.ts';
import type { Persistence } from '../../storage/database/persistence.ts';
import { WorkQueue } from '../shared/work-queue.ts';

const SWEEP_INTERVAL_MS = 5 * 60 * 1000;

function recordVersion(versions: Map<string, string>, { metadata: { uid = '' }, status }: Workflow): void {
  if (status?.offloadNodeStatusVersion) versions.set(uid, status.offloadNodeStatusVersion);
  else versions.delete(uid);
}

/** Deletes the offloaded node statuses that no workflow references. */
export class OffloadSweeper implements WorkflowObserver {
  /** Keyed by UID. Avoids a list request when every old row is in use. */
  private readonly observedVersions = new Map<string, string>();
  private readonly queue: WorkQueue;
  private listWatch?: Watch;
  private readonly cluster: Cluster;
  private readonly persistence: Persistence;

  constructor(cluster: Cluster, persistence: Persistence, log: Logger) {
    this.cluster = cluster;
    this.persistence = persistence;
    this.queue = new WorkQueue((key) => this.deleteUnusedRows(key), 1, log.child({ task: 'offload clean-up' }));
    this.queue.add('offloads');
  }

  onWorkflowChanged(workflow: Workflow): void {
    recordVersion(this.observedVersions, workflow);
  }

  onWorkflowRemoved({ uid }: Identity): void {
    this.observedVersions.delete(uid);
  }

  stop(): Promise<void> {
    const stopPromise = this.queue.stop();
    this.listWatch?.stop();
    return stopPromise;
  }

  private async deleteUnusedRows(key: string): Promise<void> {
    const rows = await this.persistence.listOldOffloads();
    const candidates = rows.filter(({ uid, version }) => this.observedVersions.get(uid) !== version);
    for (const namespace of new Set(candidates.map((row) => row.namespace))) {
      if (this.queue.isStopped) return;
      const liveVersions = await this.listLiveVersions(namespace);
      for (const row of candidates) {
        // An interrupted list is incomplete.
        if (this.queue.isStopped) return;
        const isUnused = row.namespace === namespace && liveVersions.get(row.uid) !== row.version;
        if (isUnused) await this.persistence.deleteOldOffload(row);
      }
    }
    this.queue.addAfter(key, SWEEP_INTERVAL_MS);
  }

  /** Covers all instances, which may share the table. A watch lists the workflows without buffering them all. */
  private async listLiveVersions(namespace: string): Promise<Map<string, string>> {
    const versions = new Map<string, string>();
    const onChange = (workflow: Workflow): void => recordVersion(versions, workflow);
    this.listWatch = this.cluster.watch(WORKFLOWS, { namespace }, { onChange, onRemove: (): void => {} });
    await this.listWatch.synced;
    this.listWatch.stop();
    return versions;
  }
}
