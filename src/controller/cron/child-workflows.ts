import type { CronWorkflow, Workflow } from '../../api/index.ts';
import { LABEL } from '../../api/labels.ts';
import { CRON_WORKFLOWS } from '../../api/resources.ts';
import { getIdentity, type Identity, isCompleted } from '../../api/workflow.ts';

const DEFAULT_HISTORY_LIMITS = { succeeded: 3, failed: 1 };

/** The name of a counter in a CronWorkflow's status. */
export type Outcome = 'succeeded' | 'failed';

export interface ChildWorkflow {
  identity: Identity;
  outcome?: Outcome;
  finishedAt?: string;
  archivingStatus?: string;
  /** A deleted workflow stays cached until its outcome has been counted. */
  isDeleted?: true;
}

export function getOutcome(workflow: Workflow): Outcome | undefined {
  if (!isCompleted(workflow)) return undefined;
  return workflow.status?.phase === 'Succeeded' ? 'succeeded' : 'failed';
}

export function isActive(child: ChildWorkflow | undefined): boolean {
  return child !== undefined && !child.outcome && !child.isDeleted;
}

export function summarizeChild(workflow: Workflow): ChildWorkflow {
  return {
    identity: getIdentity(workflow),
    outcome: getOutcome(workflow),
    finishedAt: workflow.status?.finishedAt,
    archivingStatus: workflow.metadata.labels?.[LABEL.archivingStatus],
  };
}

export function findCronUid({ metadata }: Workflow): string | undefined {
  return metadata.ownerReferences?.find(({ controller, kind }) => controller && kind === CRON_WORKFLOWS.kind)?.uid;
}

function compareNewestFirst(left: ChildWorkflow, right: ChildWorkflow): number {
  return `${left.finishedAt}${left.identity.name}` < `${right.finishedAt}${right.identity.name}` ? 1 : -1;
}

/** Returns the completed `children` that exceed the history limits. */
export function listExcessChildren({ spec }: CronWorkflow, children: ChildWorkflow[]): ChildWorkflow[] {
  const limits = { succeeded: spec.successfulJobsHistoryLimit, failed: spec.failedJobsHistoryLimit };
  return (['succeeded', 'failed'] as const).flatMap((outcome) => {
    const limit = limits[outcome] ?? -1;
    return children
      .filter((child) => child.outcome === outcome && !child.isDeleted)
      .sort(compareNewestFirst)
      .slice(limit < 0 ? DEFAULT_HISTORY_LIMITS[outcome] : limit);
  });
}
