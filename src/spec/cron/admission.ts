import type { Cluster } from '../../api/cluster.ts';
import type { ControllerConfig } from '../../api/config.ts';
import type { CronWorkflow, Workflow } from '../../api/index.ts';
import { cronWorkflow } from '../../api/schema/objects.ts';
import { admitWorkflow, describeErrors } from '../admit.ts';
import { decodeObject } from '../decode.ts';
import { type Diagnostic, FieldPath } from '../diagnostics.ts';
import { MAX_CRON_NAME_LENGTH } from '../lint.ts';
import { checkCronSpec } from '../rules/cron.ts';
import { checkObjectName } from '../rules/workflow.ts';
import { createTemplateFetcher } from '../template-fetcher.ts';
import { buildScheduledWorkflow } from './scheduled-workflow.ts';

const MAX_SCHEDULES = 500;

/** Returns the reason why the undecoded `rawCron` cannot run, if any. Also validates its templates. */
export async function findCronSpecError(
  rawCron: CronWorkflow,
  cluster: Cluster,
  config: ControllerConfig,
): Promise<string | undefined> {
  const diagnostics: Diagnostic[] = [];
  const fieldPath = new FieldPath(diagnostics, rawCron);
  const cron = decodeObject(cronWorkflow, rawCron, fieldPath);
  if (!cron || diagnostics.length > 0) return describeErrors(diagnostics);
  if (cron.spec.schedules.length > MAX_SCHEDULES) return `spec.schedules must have at most ${MAX_SCHEDULES} items`;
  checkObjectName(fieldPath, cron.metadata, MAX_CRON_NAME_LENGTH);
  checkCronSpec(fieldPath.join('spec'), cron.spec);
  const specError = describeErrors(diagnostics);
  if (specError !== undefined) return specError;

  const admission = await admitWorkflow(buildScheduledWorkflow(cron, 0), {
    workflowDefaults: config.workflowDefaults as Partial<Workflow>,
    fetchTemplate: createTemplateFetcher(cluster, cron.metadata.namespace ?? ''),
  });
  return admission.ok ? undefined : `cannot validate Workflow: ${admission.message}`;
}
