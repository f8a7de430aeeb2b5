// Caches new workflows from the watch, so that starting one needs no API request.
import type { Workflow } from '../../api/index.ts';
import { REPLICA_ANNOTATION } from '../../api/labels.ts';
import { getLifecycleState } from '../../api/workflow.ts';

/** A lagging watch delivers old events, so another replica may already have run a workflow that appears new. */
const MAX_WATCH_LAG_MS = 3000;

export interface NewWorkflowCacheOptions {
  replicaId: string;
  apiServerMonitor?: { clockOffsetMs: number };
}

export class NewWorkflowCache {
  private readonly workflows = new Map<string, Workflow>();
  /** Watch events are ordered, so every change before the latest timestamp in any object has been delivered. */
  watermarkMs = 0;
  private readonly options: NewWorkflowCacheOptions;

  constructor(options: NewWorkflowCacheOptions) {
    this.options = options;
  }

  /** `workflow` is undefined once the object is deleted or has a session. */
  update(uid: string, workflow: Workflow | undefined): void {
    this.workflows.delete(uid);
    if (!workflow) return;
    const { metadata, status } = workflow;
    const { replicaId, apiServerMonitor } = this.options;
    // Only timestamps that can be converted to the local clock are used: the API server's and this replica's.
    const createdAtMs = Date.parse(metadata.creationTimestamp ?? '') - (apiServerMonitor?.clockOffsetMs ?? 0);
    const replicaTimes =
      metadata.annotations?.[REPLICA_ANNOTATION] === replicaId ? [status?.startedAt, status?.finishedAt] : [];
    for (const timeMs of [createdAtMs, ...replicaTimes.map((time) => Date.parse(time ?? ''))]) {
      if (timeMs > this.watermarkMs && timeMs <= Date.now()) this.watermarkMs = timeMs;
    }
    if (!status?.phase && getLifecycleState(workflow) === 'new') this.workflows.set(uid, workflow);
  }

  /** Returns undefined if the watch may lag by `MAX_WATCH_LAG_MS` or more. */
  find(uid: string): Workflow | undefined {
    return Date.now() - this.watermarkMs < MAX_WATCH_LAG_MS ? this.workflows.get(uid) : undefined;
  }
}
