// Computes `estimatedDuration` from the newest successful workflow of the same template or CronWorkflow.
import { LRUCache } from 'lru-cache';
import type { NodeStatus, Workflow } from '../../api/index.ts';
import { LABEL } from '../../api/labels.ts';
import { getDurationSeconds } from '../../api/status/timestamp.ts';
import type { Persistence } from '../../storage/database/index.ts';
import { readNodes } from '../../storage/nodes/node-storage.ts';

/** In order of precedence. The workflows of one CronWorkflow are the most similar, as they have the same arguments. */
const ORIGIN_LABELS = [LABEL.cronWorkflow, LABEL.workflowTemplate, LABEL.clusterWorkflowTemplate];
const MAX_CACHE_CHARACTERS = 2_000_000;
const CHARACTERS_PER_ENTRY = 50;
/** Prevents one wide loop from evicting every other baseline. */
const MAX_BASELINE_CHARACTERS = MAX_CACHE_CHARACTERS / 4;

export interface Baseline {
  createdAt: string;
  finishedAt?: string;
  durationSeconds: number | undefined;
  /** Keyed by node name without the workflow name prefix. */
  nodeSeconds: Map<string, number>;
}

function getOriginKeys({ metadata, spec }: Workflow): string[] {
  const { name, clusterScope } = spec?.workflowTemplateRef ?? {};
  // A new workflow gets its template's label only with its first status.
  const templateLabels = name ? { [clusterScope ? LABEL.clusterWorkflowTemplate : LABEL.workflowTemplate]: name } : {};
  const labels: Record<string, string | undefined> = { ...metadata.labels, ...templateLabels };
  return ORIGIN_LABELS.flatMap((label) => (labels[label] ? `${metadata.namespace} ${label} ${labels[label]}` : []));
}

export class DurationEstimator {
  private readonly baselines = new LRUCache<string, Baseline>({ maxSize: MAX_CACHE_CHARACTERS });
  /** Contains only incomplete workflows. */
  private readonly originsByUid = new Map<string, string[]>();

  addWorkflow(workflow: Workflow): void {
    this.originsByUid.set(workflow.metadata.uid ?? '', getOriginKeys(workflow));
  }

  removeWorkflow(uid: string): void {
    this.originsByUid.delete(uid);
  }

  findBaseline(uid: string): Baseline | undefined {
    const origins = this.originsByUid.get(uid) ?? [];
    return origins.map((origin) => this.baselines.get(origin)).find(Boolean);
  }

  /** A baseline outlives its workflow, so a `ttlStrategy` does not remove the estimates. */
  async updateBaselines(workflow: Workflow, persistence?: Persistence): Promise<void> {
    const { metadata, status } = workflow;
    if (status?.phase !== 'Succeeded') return;
    const createdAt = metadata.creationTimestamp ?? '';
    const origins = getOriginKeys(workflow).filter((origin) => {
      const oldBaseline = this.baselines.peek(origin);
      return !oldBaseline || `${oldBaseline.createdAt}${oldBaseline.finishedAt}` < `${createdAt}${status.finishedAt}`;
    });
    if (origins.length === 0) return;
    const durationSeconds = getDurationSeconds(status) || undefined;
    const baseline: Baseline = { createdAt, finishedAt: status.finishedAt, durationSeconds, nodeSeconds: new Map() };
    for (const origin of origins) this.baselines.set(origin, baseline, { size: CHARACTERS_PER_ENTRY });
    const nodes = Object.values(await readNodes(workflow, { persistence }));
    const size = recordNodeDurations(baseline, nodes, metadata.name ?? '');
    for (const origin of origins) {
      // LRUCache updates an entry's size only for a different object.
      if (this.baselines.peek(origin) === baseline) this.baselines.set(origin, { ...baseline }, { size });
    }
  }
}

/** Returns the estimated size of the baseline in characters. */
function recordNodeDurations({ nodeSeconds }: Baseline, nodes: NodeStatus[], workflowName: string): number {
  let size = CHARACTERS_PER_ENTRY;
  for (const node of nodes) {
    const durationSeconds = getDurationSeconds(node);
    if (durationSeconds === 0 || size > MAX_BASELINE_CHARACTERS) continue;
    nodeSeconds.set(node.name.slice(workflowName.length), durationSeconds);
    size += CHARACTERS_PER_ENTRY + node.name.length;
  }
  return size;
}
