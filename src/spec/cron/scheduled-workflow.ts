import type { CronWorkflow, Workflow } from '../../api/index.ts';
import { ANNOTATION, LABEL } from '../../api/labels.ts';
import { buildOwnerReference, CRON_WORKFLOWS, WORKFLOWS } from '../../api/resources.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { getIdentity } from '../../api/workflow.ts';

const INHERITED_LABELS: string[] = [
  LABEL.instanceId,
  LABEL.creator,
  `${LABEL.creator}-email`,
  `${LABEL.creator}-preferred-username`,
];

/** The name is derived from `scheduledMs`, which makes submission idempotent. */
export function buildScheduledWorkflow(cron: CronWorkflow, scheduledMs: number): Workflow {
  const { namespace, name, uid } = getIdentity(cron);
  const { labels, annotations, finalizers } = cron.spec.workflowMetadata ?? {};
  const inheritedLabels = Object.entries(cron.metadata.labels ?? {}).filter(([key]) => INHERITED_LABELS.includes(key));
  return {
    apiVersion: WORKFLOWS.apiVersion,
    kind: WORKFLOWS.kind,
    metadata: {
      namespace,
      name: `${name}-${Math.floor(scheduledMs / 1000)}`,
      labels: { ...Object.fromEntries(inheritedLabels), [LABEL.cronWorkflow]: name, ...labels },
      annotations: { [ANNOTATION.scheduledTime]: formatTimestamp(scheduledMs), ...annotations },
      finalizers,
      ownerReferences: [buildOwnerReference(CRON_WORKFLOWS, { name, uid })],
    },
    spec: cron.spec.workflowSpec,
  };
}
