// Reports the objects in a cluster that Tiphys would reject, or run differently than Argo. Read-only.
import { type Cluster, hasStatusCode, type KubeObject, type ObjectKey } from '../api/cluster.ts';
import type { ControllerConfig } from '../api/config.ts';
import { UserError } from '../api/errors.ts';
import type { Workflow } from '../api/index.ts';
import { buildInstanceQuery, narrowQuery } from '../api/instance.ts';
import { LABEL } from '../api/labels.ts';
import {
  CLUSTER_WORKFLOW_TEMPLATES,
  CONFIG_MAPS,
  CRON_WORKFLOWS,
  WORKFLOW_TEMPLATES,
  WORKFLOWS,
} from '../api/resources.ts';
import { workflowTemplate } from '../api/schema/objects.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import { admitWorkflow } from '../spec/admit.ts';
import { findCronSpecError } from '../spec/cron/admission.ts';
import { decodeObject } from '../spec/decode.ts';
import { type Diagnostic, describeDiagnostic, FieldPath } from '../spec/diagnostics.ts';
import { lintObjects } from '../spec/lint.ts';
import { createTemplateFetcher } from '../spec/template-fetcher.ts';
import { checkSupportedFields } from '../spec/unsupported.ts';
import { readNodes } from '../storage/nodes/node-storage.ts';
import { reportDifferences } from './differences.ts';
import { readConfig } from './read-config.ts';

/** Argo Server continues to read these keys after a migration. */
const ARGO_SERVER_CONFIG_KEYS = ['sso', 'links', 'columns', 'navColor'];

export interface PreflightIssue {
  /** A key and values of `-o json`: `refused` means rejected. */
  verdict: 'refused' | 'differs';
  kind: string;
  namespace?: string;
  name: string;
  message: string;
}

export interface PreflightReport {
  /** The number of objects that were read, by kind. */
  checked: Record<string, number>;
  remarks: PreflightIssue[];
}

function toPreflightIssue(diagnostic: Diagnostic): PreflightIssue {
  const { kind = '', metadata } = diagnostic.root as KubeObject;
  const { namespace, name = '' } = metadata;
  const verdict = diagnostic.severity === 'error' ? 'refused' : 'differs';
  return { verdict, kind, namespace, name, message: describeDiagnostic(diagnostic) };
}

async function checkConfig(
  cluster: Cluster,
  configMap: ObjectKey,
  diagnostics: Diagnostic[],
): Promise<ControllerConfig | undefined> {
  const fieldPath = new FieldPath(diagnostics, { kind: CONFIG_MAPS.kind, metadata: configMap });
  try {
    const { config, ignoredKeys } = await readConfig(cluster, configMap);
    for (const key of ignoredKeys)
      if (!ARGO_SERVER_CONFIG_KEYS.includes(key)) fieldPath.join(key).report('warning', 'this has no effect');
    checkSupportedFields(config.workflowDefaults ?? {}, fieldPath.join('workflowDefaults'), 'error');
    reportDifferences(config.workflowDefaults, fieldPath.join('workflowDefaults'));
    return config;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    fieldPath.error(`${error.message}; nothing else was checked`);
    return undefined;
  }
}

/** Lints the templates after decoding them as the controller does, which omits the errors that only lint reports. */
function checkTemplates(templates: KubeObject[], diagnostics: Diagnostic[]): void {
  const decodedTemplates = templates.flatMap(
    (template) => decodeObject(workflowTemplate, template, new FieldPath(diagnostics, template)) ?? [],
  );
  for (const template of decodedTemplates) {
    const fieldPath = new FieldPath(diagnostics, template).join('spec');
    checkSupportedFields(template.spec, fieldPath, 'error');
    reportDifferences(template.spec, fieldPath);
  }
  for (const entry of lintObjects(decodedTemplates)) if (entry.severity === 'error') diagnostics.push(entry);
}

async function checkWorkflow(
  cluster: Cluster,
  config: ControllerConfig,
  workflow: Workflow,
  fieldPath: FieldPath,
): Promise<void> {
  const admission = await admitWorkflow(workflow, {
    workflowDefaults: config.workflowDefaults as Partial<Workflow>,
    fetchTemplate: createTemplateFetcher(cluster, workflow.metadata.namespace ?? ''),
    templateReferencing: config.workflowRestrictions?.templateReferencing,
  });
  if (!admission.ok) return fieldPath.error(admission.message);
  reportDifferences(workflow.spec, fieldPath.join('spec'));
  if (workflow.status?.offloadNodeStatusVersion) return;
  for (const { type, phase, name } of Object.values(await readNodes(workflow))) {
    if ((type === 'HTTP' || type === 'Plugin') && !isTerminalPhase(phase))
      fieldPath.report(
        'warning',
        `${name} is running in Argo's agent, which cannot be taken over: wait for its completion`,
      );
  }
}

export async function runPreflight(
  cluster: Cluster,
  configMap: ObjectKey,
  managedNamespace?: string,
): Promise<PreflightReport> {
  const diagnostics: Diagnostic[] = [];
  const config = await checkConfig(cluster, configMap, diagnostics);
  if (!config) return { checked: {}, remarks: diagnostics.map(toPreflightIssue) };
  const namespace = managedNamespace ?? config.namespace;
  const instanceQuery = buildInstanceQuery(config.instanceID, namespace);
  const [templates, clusterTemplates, cronWorkflows, workflows] = await Promise.all([
    cluster.list(WORKFLOW_TEMPLATES, { namespace }),
    cluster.list(CLUSTER_WORKFLOW_TEMPLATES, {}).catch((error) => {
      if (namespace && hasStatusCode(error, 403)) return [];
      throw error;
    }),
    cluster.list(CRON_WORKFLOWS, instanceQuery),
    cluster.list(WORKFLOWS, narrowQuery(instanceQuery, `${LABEL.completed}!=true`)),
  ]);
  checkTemplates([...templates, ...clusterTemplates], diagnostics);
  for (const cronWorkflow of cronWorkflows) {
    const fieldPath = new FieldPath(diagnostics, cronWorkflow);
    const specError = await findCronSpecError(cronWorkflow, cluster, config);
    if (specError) fieldPath.error(specError);
    else reportDifferences(cronWorkflow.spec, fieldPath.join('spec'));
  }
  for (const workflow of workflows)
    await checkWorkflow(cluster, config, workflow, new FieldPath(diagnostics, workflow));
  const issues = new Map(diagnostics.map(toPreflightIssue).map((issue) => [JSON.stringify(issue), issue]));
  return {
    checked: {
      [WORKFLOW_TEMPLATES.kind]: templates.length,
      [CLUSTER_WORKFLOW_TEMPLATES.kind]: clusterTemplates.length,
      [CRON_WORKFLOWS.kind]: cronWorkflows.length,
      [WORKFLOWS.kind]: workflows.length,
    },
    remarks: [...issues.values()],
  };
}
